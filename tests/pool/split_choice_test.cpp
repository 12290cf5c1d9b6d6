#include "pool/split_choice.hpp"

#include <gtest/gtest.h>

namespace pdlb::core {
namespace {

bool stays_on_first(DeviceKind kind, const Estimate& here, const Estimate& on_gpu) {
    Machine machine{std::vector<DeviceInfo>(2), 16};
    machine.devices[0].kind = kind;
    machine.devices[1].kind = DeviceKind::gpu;
    const std::vector<std::optional<Estimate>> estimates{here, on_gpu};
    return is_cheaper_in_place(machine, estimates, 0);
}

TEST(SplitChoice, KeepsOnTheCpuAJobWhoseKernelsCostLessThanStaging) {
    const Estimate staged{.host_s = 0.1, .link_s = 0.02};
    EXPECT_TRUE(stays_on_first(DeviceKind::cpu, {.host_s = 0.035, .kernel_s = 0.012}, staged));
    EXPECT_FALSE(stays_on_first(DeviceKind::cpu, {.host_s = 0.035, .kernel_s = 0.05}, staged));
    EXPECT_FALSE(stays_on_first(DeviceKind::gpu, {.host_s = 0.035, .kernel_s = 0.012}, staged));
}

TEST(SplitChoice, MaySplitWhatNeedsNoStaging) {
    EXPECT_FALSE(stays_on_first(DeviceKind::cpu, {.kernel_s = 0.012}, {.host_s = 0.02, .link_s = 0.02}));
}

}  // namespace
}  // namespace pdlb::core
