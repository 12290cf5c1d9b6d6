#pragma once

// Statements that pick where a pointer points. The reader takes each outcome of an affine test apart.

#include <span>
#include <vector>

#include "frontend/cc/compiler/scope.hpp"

namespace pdlb::cc {

/// The tests by which a statement, which holds no loop, picks where pointers point.
std::vector<const clang::Expr*> pointer_tests_in(const clang::Stmt& statement);
/// Whether they declare a variable that the rest of their block uses.
bool declare_for_later(const Scope& scope, std::span<const clang::Stmt* const> statements);

}  // namespace pdlb::cc
