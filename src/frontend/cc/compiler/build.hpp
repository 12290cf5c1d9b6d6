#pragma once

#include "frontend/cc/compiler/command_line.hpp"

namespace pdlb::cc {

/// Has the host's compiler do what the call asks, with each file's nests rewritten. Returns that compiler's status.
/// Its messages are always about the program as the user wrote it.
int build(const CompilerCall& call);

}  // namespace pdlb::cc
