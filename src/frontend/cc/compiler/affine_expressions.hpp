#pragma once

// Reads integers and conditions as affine functions of the sizes and the iterators, where possible.

#include <optional>

#include "frontend/cc/compiler/scope.hpp"

namespace pdlb::cc {

/// The value of an expression with no side effects. None if it depends on data, or is not of Index's form.
std::optional<Index> index_of(Scope& scope, const clang::Expr& expression);
/// A bound on the magnitude of an integer type's values, if it is narrower than 64 bits.
double most_in(clang::QualType type, double otherwise, const clang::ASTContext& ast);
/// Where a value does not fit an integer type.
isl::set outside_range(const isl::pw_aff& value, clang::QualType type, const clang::ASTContext& ast);

struct Condition {
    isl::set may_hold = always();
    isl::set may_fail = always();
    bool is_exact = false;  ///< It does not depend on data, so the two sets do not meet.
    isl::set wraps = never();

    Condition negated() const { return {may_fail, may_hold, is_exact, wraps}; }
};

Condition condition_of(Scope& scope, const clang::Expr& expression);
/// After an `if`: binds the variables that its branches leave with different values, as in `if (k < 0) k = 0;`.
void bind_by_branch(Scope& scope, const Condition& test, const Bindings& yes, const Bindings& no);
Condition compared(const isl::pw_aff& left, clang::BinaryOperatorKind comparison, const isl::pw_aff& right);

}  // namespace pdlb::cc
