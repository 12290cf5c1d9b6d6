#pragma once

#include "device/opencl/discovery.hpp"

namespace pdlb::device {

/// Whether a device's floats can follow IEEE 754 in full, as OpenCL requires only of doubles. Throws Error.
bool has_exact_floats(const FoundDevice& device);

}  // namespace pdlb::device
