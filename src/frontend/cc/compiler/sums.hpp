#pragma once

#include <vector>

#include "frontend/cc/compiler/syntax.hpp"

namespace pdlb::cc {

/// A reduction: a variable in which a loop accumulates a sum, an extreme or the like, and which it never otherwise
/// uses.
struct Sum {
    enum class Kind { total, product, greatest, least, fmax, fmin, all_bits, any_bits, odd_bits, flag, all_true };

    /// What each partial result starts from. Empty for the whole's own value.
    std::string start() const {
        return kind == Kind::product ? "1" : kind == Kind::total || kind == Kind::odd_bits ? "0" : "";
    }
    /// Whether it is what the operator of an OpenMP `reduction` clause does.
    bool is_reduction_by(const std::string& operation) const;
    /// A statement that brings a partial result into the whole.
    std::string taking_in(const std::string& whole, const std::string& part) const;

    const clang::VarDecl* variable;
    Kind kind;
    bool depends_on_order;  ///< Through rounding, or through a NaN.
    long flag = 0;          ///< The one value that a flag is set to.
};

std::vector<Sum> sums_in(const clang::ForStmt& loop);
/// The `x` of `sum += x`, `sum = sum - x` or the like. Null for any other statement.
const clang::Expr* term_in(const clang::Stmt& statement);

}  // namespace pdlb::cc
