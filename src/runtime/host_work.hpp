#pragma once

#include <functional>

#include "device/opencl/lane.hpp"

// What a worker thread does for a job before and after its time on a lane. Whatever goes wrong is recorded in the
// attempt.

namespace pdlb::runtime {

/// Loads the inputs that take decoding, except those that are `on_device` already.
void decode_inputs(device::Attempt& attempt, const std::function<bool(const BufferSpec&)>& on_device);
/// Delivers the results of an attempt that has succeeded so far, and frees them. If that fails, nothing is published.
void deliver_results(device::Attempt& attempt);

}  // namespace pdlb::runtime
