#pragma once

#include <functional>
#include <span>
#include <string>

#include "job/device_info.hpp"
#include "job/program.hpp"
#include "support/home.hpp"

// PoCL generates code under a lock that every launch needs, and does so again for each work-group. So another process
// compiles its variants, and leaves them in the cache of binaries.

namespace pdlb::device {

/// Returns when `pdlb-worker --compile` has ended, whether or not it has stored a binary, or kills it once `gives_up`.
/// Throws std::system_error if it cannot start.
void compile_in_child(const DeviceInfo& device, const Home& home, const ProgramSource& source,
                      const std::string& specialization, const std::function<bool()>& gives_up);

/// What that process does with the arguments after `--compile`. It must have no other thread. Throws Error.
void compile_for_parent(std::span<const std::string> arguments);

}  // namespace pdlb::device
