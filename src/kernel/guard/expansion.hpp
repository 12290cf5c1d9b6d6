#pragma once

#include <functional>
#include <string>

#include "job/program.hpp"

namespace clang {
class ASTContext;
class FunctionDecl;
}  // namespace clang

namespace pdlb::kernel {

/// Calls `visit` with the tree of the text that `expand_macros` gives.
/// Throws Unguardable if that fails, or if `visit` does.
void visit_expanded_program(const ProgramSource& source, const MacroValues& macros,
                            const std::function<void(const clang::ASTContext&)>& visit);
/// Likewise, with one of its kernels.
void visit_expanded_kernel(const ProgramSource& source, const MacroValues& macros, const std::string& kernel,
                           const std::function<void(const clang::FunctionDecl&)>& visit);

}  // namespace pdlb::kernel
