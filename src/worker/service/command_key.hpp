#pragma once

#include <filesystem>
#include <span>
#include <string>

#include "worker/service/messages.hpp"

namespace pdlb::worker::service {

/// Commands of one family differ only in their arguments, as those of a sweep do. `folder` is where the command runs.
CommandKey key_of(std::span<const std::string> words, const std::filesystem::path& folder);

}  // namespace pdlb::worker::service
