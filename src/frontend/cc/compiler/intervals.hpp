#pragma once

// Bounds on the values of expressions and variables that depend on data. They only choose what a device is given, and
// a kernel checks its subscripts against that, so a wrong bound costs time and never changes a result.

#include <map>

#include "frontend/cc/compiler/scope.hpp"

namespace pdlb::cc {

class IntervalFinder {
public:
    explicit IntervalFinder(Scope& scope) : scope_(scope) {}

    /// For what only the writer of an expression knows: an object that it reads, or a call that it inlines.
    void note(const clang::Expr& expression, const Interval& interval);
    /// Of an expression that has just been written.
    Interval of(const clang::Expr& expression) const;
    /// Of what an assignment, `++` or `--` that has just been written leaves in its target.
    Interval of_target_after(const clang::Expr& change) const;
    /// Narrows the variables that a test compares, for the code that runs if it comes out as `outcome`.
    void assume(const clang::Expr& test, bool outcome);

private:
    Interval of_cast(const clang::CastExpr& cast) const;
    Interval of_binary(const clang::BinaryOperator& binary) const;
    Interval of_choice(const clang::ConditionalOperator& choice) const;
    Interval of_call(const clang::CallExpr& call) const;
    void narrow(const clang::Expr& side, clang::BinaryOperatorKind comparison, const clang::Expr& other);

    Scope& scope_;
    std::map<const clang::Expr*, Interval> noted_;
};

void give_value(Scope& scope, const clang::VarDecl& variable, const Interval& given);

/// Keeps intervals for the variables that a loop or a `switch` changes.
class RepeatedChanges {
public:
    /// Before the bindings forget what `node` changes.
    RepeatedChanges(Scope& scope, const clang::Stmt& node)
        : scope_(scope),
          node_(node),
          before_(scope.bindings.intervals),
          midpoints_(scope.midpoints),
          first_value_(scope.given_values.size()) {}

    /// At the start of a pass: a variable that only rises keeps its lower bound, and one that only falls its upper.
    void bind_inside() const;
    void bind_afterwards() const;

private:
    /// A binary search stays between its first ends.
    void bind_bisections() const;

    Scope& scope_;
    const clang::Stmt& node_;
    std::map<const clang::VarDecl*, Interval> before_;
    std::map<const clang::VarDecl*, Interval> midpoints_;
    std::size_t first_value_;
};

}  // namespace pdlb::cc
