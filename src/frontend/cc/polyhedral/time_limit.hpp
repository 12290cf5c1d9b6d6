#pragma once

#include <functional>

namespace pdlb::cc {

/// Of this process, in seconds.
double processor_time();
/// From now on, work may go on until `processor_time` is this. At first there is no limit.
void set_deadline(double seconds);

/// Runs work on sets, which can grow exponentially with a nest. Throws Unfit past the deadline or ten seconds, and in
/// place of isl's errors.
void with_time_limit(const std::function<void()>& work);

}  // namespace pdlb::cc
