#pragma once

#include <functional>
#include <string>

namespace pdlb::inline support {

/// Warns the user of something that costs speed or accuracy but stops nothing. Called from any thread.
using Warn = std::function<void(const std::string&)>;

}  // namespace pdlb::inline support
