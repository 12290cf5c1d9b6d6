#pragma once

#include <functional>
#include <string>

#include "job/program.hpp"

namespace clang {
class FunctionDecl;
}

namespace pdlb::kernel {

/// Expands a program's own macros, leaves those of OpenCL to the driver, and calls `visit` with a kernel of that text.
/// The program must have no conditionals and no includes. Its pragmas stay, and its tokens keep their files and lines.
/// Throws Unguardable if that fails, or if `visit` does.
void visit_expanded_kernel(const ProgramSource& source, const MacroValues& macros, const std::string& kernel,
                           const std::function<void(const clang::FunctionDecl&)>& visit);

}  // namespace pdlb::kernel
