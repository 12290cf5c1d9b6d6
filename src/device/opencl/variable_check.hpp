#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "device/opencl/lane_kernel.hpp"

namespace pdlb::device {

/// PoCL before 4 gives each kernel, and each variant of one, its own copy of the program-scope variables. This refuses
/// a job whose launches would then miss each other's writes.
class VariableCheck {
public:
    /// `users` are the kernels that use such variables.
    VariableCheck(const DeviceInfo& device, std::span<const std::string> users);

    /// Throws Refusal if this launch would not see the same variables as those that were checked before.
    void check(const LaneKernel& kernel, const Launch& launch);

private:
    std::span<const std::string> users_;  // Empty if the driver shares the variables.
    std::optional<std::pair<std::string, BuiltProgram::Variant>> first_;
};

}  // namespace pdlb::device
