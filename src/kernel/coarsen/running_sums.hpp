#pragma once

#include <clang/AST/Expr.h>
#include <clang/AST/Stmt.h>

#include <vector>

namespace pdlb::kernel {

/// Every mention, within a loop, of one element of a buffer, such as `c[i * n + j]`.
using RunningSum = std::vector<const clang::ArraySubscriptExpr*>;

/// The elements that may stay in registers for the whole of `loop`, provided that the kernel's buffers do not overlap.
/// Every pass assigns to each, and the loop touches nothing else in that buffer. There are none unless the loop's
/// test can be evaluated twice. The loop must have no `break` and no `continue`.
std::vector<RunningSum> running_sums_of(const clang::ForStmt& loop, const clang::FunctionDecl& kernel);

}  // namespace pdlb::kernel
