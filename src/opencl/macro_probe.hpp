#pragma once

#include <string>
#include <vector>

#include "opencl/device_context.hpp"

namespace pdlb::core {

/// Runs a kernel that tells what the device's compiler defines `names` as, under `options`. Throws what OpenCL does.
MacroValues probe_macros(DeviceContext& device, const std::vector<std::string>& names,
                         const std::vector<std::string>& options);

}  // namespace pdlb::core
