#include "device/opencl/variable_check.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pdlb::device {

VariableCheck::VariableCheck(const DeviceInfo& device, std::span<const std::string> users) {
    constexpr long first_that_shares = 4;
    if (!users.empty() && device.pocl_version().value_or(first_that_shares) < first_that_shares) users_ = users;
}

void VariableCheck::check(const LaneKernel& kernel, const Launch& launch) {
    if (std::ranges::count(users_, launch.kernel) == 0) return;
    const std::pair use(launch.kernel, kernel.variant_for(launch));
    if (!first_) first_ = use;
    if (use == *first_) return;
    const std::string between = launch.kernel == first_->first
                                    ? fmt::format("launches of kernel '{}' with other sizes or offsets", launch.kernel)
                                    : fmt::format("kernels '{}' and '{}'", first_->first, launch.kernel);
    throw Refusal(fmt::format(
        "this PoCL does not share program-scope variables between {}: keep the data in a buffer, or install a "
        "current PoCL",
        between));
}

}  // namespace pdlb::device
