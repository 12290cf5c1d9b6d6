#pragma once

// Questions about the program's own functions, and about code together with all that it calls.

#include <vector>

#include "frontend/cc/compiler/syntax.hpp"

namespace pdlb::cc {

/// Null unless the call is sure to run this body, with arguments that fit its parameters.
const clang::FunctionDecl* definition_of(const clang::CallExpr& call);
/// The functions with a body that it calls, also through others.
std::vector<const clang::FunctionDecl*> callees_of(const clang::Stmt* root);
/// Itself, and the bodies of its callees.
std::vector<const clang::Stmt*> code_run_by(const clang::Stmt* root);

/// The variable of each assignment, `++`, `--` and `&` in all that it runs.
std::vector<const clang::VarDecl*> changed_by(const clang::Stmt* root);
long changes_in(const clang::Stmt& node, const clang::VarDecl* variable);
/// Whether it may change anything but its callees' own variables.
bool has_effects(const clang::Expr& expression);
/// A global that one of its calls and the rest of it both name, and that one of the two changes. Null if there is none.
const clang::VarDecl* unordered_global_in(const clang::Stmt& expression);
/// Whether it, and each function that it calls, computes only with numbers that are constant or its own.
bool is_numeric(const clang::FunctionDecl& definition);
/// Whether it is sure to call a function that never returns, such as `exit`.
bool ends_program(const clang::Stmt& statement);
bool runs_a_loop(const clang::Stmt* root);
/// A guess at how much of a program's time the loops of each function take, in the order given.
std::vector<std::pair<const clang::FunctionDecl*, double>> weights_of(
    const std::vector<const clang::FunctionDecl*>& functions);

}  // namespace pdlb::cc
