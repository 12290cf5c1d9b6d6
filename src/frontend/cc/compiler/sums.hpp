#pragma once

#include <vector>

#include "frontend/cc/compiler/syntax.hpp"

namespace pdlb::cc {

/// A reduction: a variable in which a loop accumulates a sum, maximum or minimum, and which it never otherwise uses.
struct Sum {
    enum class Kind { total, greatest, least, fmax, fmin };

    /// A statement that brings a partial result into the whole.
    std::string taking_in(const std::string& whole, const std::string& part) const;

    const clang::VarDecl* variable;
    Kind kind;
    bool depends_on_order;  ///< Through rounding, or through a NaN.
};

std::vector<Sum> sums_in(const clang::ForStmt& loop);

}  // namespace pdlb::cc
