#pragma once

#include <string>
#include <vector>

#include "device/opencl/device_context.hpp"
#include "job/signature.hpp"

namespace pdlb::device {

/// Runs a kernel that reports how the device's compiler defines `names` under `options`. Throws what OpenCL does.
MacroValues probe_macros(DeviceContext& device, const std::vector<std::string>& names,
                         const std::vector<std::string>& options);

/// Runs a kernel that resolves the parameter's type name in `source`, and sets its size and its type.
void probe_type(DeviceContext& device, ProgramSource source, Parameter& parameter);

}  // namespace pdlb::device
