#pragma once

#include <optional>
#include <string>

#include "job/program.hpp"

namespace pdlb::kernel {

/// Expands a program's own macros, and leaves those of OpenCL to the driver. The program must have no conditionals and
/// no includes. Its pragmas stay, and its tokens keep their files and lines. None if that fails.
std::optional<std::string> expand_macros(const ProgramSource& source);

}  // namespace pdlb::kernel
