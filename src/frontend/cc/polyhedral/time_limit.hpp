#pragma once

#include <functional>

namespace pdlb::cc {

/// Runs work on sets, which can grow exponentially with a nest, for some seconds of processor time at most.
/// Throws Unfit in place of isl's errors.
void with_time_limit(const std::function<void()>& work);

}  // namespace pdlb::cc
