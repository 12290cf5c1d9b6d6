#pragma once

// To PoCL's optimiser a barrier is a call like any other. It cannot touch a local variable whose address is never
// taken, or what a `restrict` pointer points to. So a work-item may keep an old value, and miss what the others have
// written.

#include <clang/AST/Stmt.h>

#include <string>

#include "kernel/guard/substitutions.hpp"

namespace pdlb::kernel {

/// A statement that hands a variable's address to code that no optimiser can follow. PhaseLoop declares its
/// `pdlb_address`.
std::string exposure_of(std::string_view variable);

/// Exposes each local variable that `statement` declares, right after it.
void expose_local_variables(const clang::DeclStmt& statement, Substitutions& text);

/// Takes `restrict` off its parameters.
void drop_restrict(const clang::FunctionDecl& kernel, Substitutions& text);

}  // namespace pdlb::kernel
