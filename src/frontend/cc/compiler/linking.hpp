#pragma once

#include <string>
#include <vector>

#include "frontend/cc/compiler/host_compiler.hpp"

namespace pdlb::cc {

/// What to add to a command that links, so that nests find the functions of pdlb/nest.h. Throws Error.
std::vector<std::string> library_options(HostCompiler& compiler);

/// What to add to the command that has just linked a program, to link it again apart from the drivers. It hides names
/// that they would take for the C library's, such as the program's own `read`, and gives the program its own state of
/// `strtok` and `rand`. Empty if there is no need, or if another library might depend on what would change.
std::vector<std::string> separating_options(HostCompiler& compiler);

}  // namespace pdlb::cc
