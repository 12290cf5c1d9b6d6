#pragma once

#include <vector>

#include "compiler/syntax.hpp"

namespace pdlb::core {

/// The variables that a loop only ever adds to or subtracts from, and whose value it never uses.
std::vector<const clang::VarDecl*> sums_in(const clang::ForStmt& loop);

}  // namespace pdlb::core
