#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "worker/service/messages.hpp"

namespace pdlb::worker::service {

/// Commands of one family differ only in their arguments, as those of a sweep do. `folder` is where the command runs.
CommandKey key_of(std::span<const std::string> words, std::filesystem::path folder);

/// Names what a process runs, whichever command has started it: its executable, and its script if it has one. A new
/// version of either gets a new name.
std::uint64_t program_key_of(pid_t process);

}  // namespace pdlb::worker::service
