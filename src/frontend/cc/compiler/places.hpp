#pragma once

#include <functional>

#include "frontend/cc/compiler/scope.hpp"

namespace pdlb::cc {

/// Follows subscripts, pointer arithmetic and members to a place in an array. Its methods throw Unfit.
class PlaceFinder {
public:
    /// Gives the text of a subscript that depends on data.
    using ValueText = std::function<std::string(const clang::Expr&)>;

    PlaceFinder(Scope& scope, ValueText value_text) : scope_(scope), value_text_(std::move(value_text)) {}

    Place of_pointer(const clang::Expr& pointer);
    Place of_object(const clang::Expr& object);

private:
    Place of_array(const clang::Expr& array);
    Place of_member(const clang::MemberExpr& member);
    Place of_stored_pointer(const clang::Expr& object);
    Place moved(Place place, const clang::Expr& offset, long direction, clang::QualType element);
    [[noreturn]] void refuse(const clang::Expr& expression) const;

    Scope& scope_;
    ValueText value_text_;
};

}  // namespace pdlb::cc
