#pragma once

#include <string>
#include <vector>

#include "job/signature.hpp"
#include "opencl/device_context.hpp"

namespace pdlb::core {

/// Runs a kernel that tells what the device's compiler defines `names` as, under `options`. Throws what OpenCL does.
MacroValues probe_macros(DeviceContext& device, const std::vector<std::string>& names,
                         const std::vector<std::string>& options);

/// Runs a kernel that tells what the parameter's type name stands for in `source`, and sets its size and its type.
void probe_type(DeviceContext& device, ProgramSource source, Parameter& parameter);

}  // namespace pdlb::core
