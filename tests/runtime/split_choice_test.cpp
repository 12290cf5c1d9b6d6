#include "runtime/split_choice.hpp"

#include <gmock/gmock.h>

#include "runtime/split_run.hpp"
#include "schedule/invented.hpp"

namespace pdlb::runtime {
namespace {

/// Whether a job is worth splitting, if it would otherwise run on the first device.
bool splits(const std::string& id, const Estimate& here, const Estimate& on_gpu) {
    constexpr std::size_t count = 16;
    const schedule::Machine machine{{test::invented(id), test::invented("gpu1", 12)}, 16};
    schedule::Task whole{.estimates = {here, on_gpu}};
    for (auto& estimate : whole.estimates) estimate->basis = Estimate::Basis::history;
    schedule::Task part = whole;
    for (auto& estimate : part.estimates) {
        for (double* seconds : {&estimate->host_s, &estimate->link_s, &estimate->kernel_s}) *seconds /= count;
    }
    return gains_by_parts(machine, whole.estimates, 0, part, count);
}

TEST(SplitChoice, KeepsOnTheCpuAJobWhoseKernelsCostLessThanStaging) {
    const Estimate staged{.host_s = 0.1, .link_s = 0.02};
    EXPECT_FALSE(splits("cpu0", {.host_s = 0.035, .kernel_s = 0.012}, staged));
    EXPECT_TRUE(splits("cpu0", {.host_s = 0.035, .kernel_s = 0.05}, staged));
    EXPECT_TRUE(splits("gpu0", {.host_s = 0.035, .kernel_s = 0.012}, staged));
}

TEST(SplitChoice, SplitsWhatNeedsNoStagingIfThatSavesAFifth) {
    EXPECT_TRUE(splits("cpu0", {.kernel_s = 0.1}, {.kernel_s = 0.1}));
    EXPECT_FALSE(splits("cpu0", {.kernel_s = 0.1}, {.kernel_s = 0.8}));
}

TEST(SplitRun, SumsItsPartsKernelsAndTakesTheChangesOfTheLastOnItsDevice) {
    using testing::ElementsAre;
    const std::vector<PartTiming> parts{{1, {.kernels = {{"wrapper", 1, 0.5, {}, 0, true}}, .explored = true}},
                                        {1, {.kernels = {{"wrapper", 1, 0.25, {"restrict"}, 2}}}},
                                        {1, {.untimed = true}},
                                        {0, {.kernels = {{"wrapper", 1, 1, {"work-group [64]"}, 3}}}}};
    const Timing whole = merge_kernel_times("k", parts, 1);
    EXPECT_THAT(whole.kernels, ElementsAre(testing::FieldsAre("k", 3, 1.75, ElementsAre("restrict"), 2, true)));
    EXPECT_TRUE(whole.explored);
}

}  // namespace
}  // namespace pdlb::runtime
