#pragma once

#include <functional>
#include <string>

#include "job/program.hpp"

namespace clang {
class FunctionDecl;
}

namespace pdlb::kernel {

/// Calls `visit` with a kernel of the text that `expand_macros` gives.
/// Throws Unguardable if that fails, or if `visit` does.
void visit_expanded_kernel(const ProgramSource& source, const MacroValues& macros, const std::string& kernel,
                           const std::function<void(const clang::FunctionDecl&)>& visit);

}  // namespace pdlb::kernel
