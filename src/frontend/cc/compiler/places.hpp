#pragma once

#include <functional>

#include "frontend/cc/compiler/scope.hpp"

namespace pdlb::cc {

/// Follows subscripts, pointer arithmetic and members to a place. Its methods throw Unfit.
class PlaceFinder {
public:
    /// Writes a subscript that depends on data, and gives its text and its bounds.
    using ValueWriter = std::function<std::pair<std::string, Interval>(const clang::Expr&)>;
    /// Writes a `?:` between pointers.
    using ChoiceWriter = std::function<Place(const clang::ConditionalOperator&)>;

    /// With no `write_choice`, it finds only the first of two pointers, as a place that depends on data.
    PlaceFinder(Scope& scope, ValueWriter write_value, ChoiceWriter write_choice = nullptr)
        : scope_(scope), write_value_(std::move(write_value)), write_choice_(std::move(write_choice)) {}

    Place of_pointer(const clang::Expr& pointer);
    Place of_object(const clang::Expr& object);
    /// A member or an element of an object of `type`. Errors name `at`.
    Place of_part(const Place& whole, clang::QualType type, const Part& part, const clang::Expr& at);
    /// The first element of an array of `type`.
    Place of_first_element(Place array, clang::QualType type, const clang::Expr& at);
    /// So many elements further on.
    Place moved(Place place, const Index& elements, clang::QualType element) const;

private:
    Place of_member(Place whole, const clang::FieldDecl& field, const clang::Expr& at);
    Place of_cast(const clang::CastExpr& cast);
    Place of_choice(const clang::ConditionalOperator& choice);
    Place of_stored_pointer(const clang::Expr& object);
    Place moved(Place place, const clang::Expr& offset, long direction, clang::QualType element);
    [[noreturn]] void refuse(const clang::Expr& expression) const;

    Scope& scope_;
    ValueWriter write_value_;
    ChoiceWriter write_choice_;
};

}  // namespace pdlb::cc
