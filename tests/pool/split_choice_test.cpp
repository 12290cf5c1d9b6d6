#include "pool/split_choice.hpp"

#include "schedule/invented.hpp"

namespace pdlb::core {
namespace {

bool stays_on(const std::string& id, const Estimate& here, const Estimate& on_gpu) {
    const Machine machine{{test::invented(id), test::invented("gpu1")}, 16};
    const std::vector<std::optional<Estimate>> estimates{here, on_gpu};
    return is_cheaper_in_place(machine, estimates, 0);
}

TEST(SplitChoice, KeepsOnTheCpuAJobWhoseKernelsCostLessThanStaging) {
    const Estimate staged{.host_s = 0.1, .link_s = 0.02};
    EXPECT_TRUE(stays_on("cpu0", {.host_s = 0.035, .kernel_s = 0.012}, staged));
    EXPECT_FALSE(stays_on("cpu0", {.host_s = 0.035, .kernel_s = 0.05}, staged));
    EXPECT_FALSE(stays_on("gpu0", {.host_s = 0.035, .kernel_s = 0.012}, staged));
}

TEST(SplitChoice, MaySplitWhatNeedsNoStaging) {
    EXPECT_FALSE(stays_on("cpu0", {.kernel_s = 0.012}, {.host_s = 0.02, .link_s = 0.02}));
}

}  // namespace
}  // namespace pdlb::core
