#include "frontend/offload/choice.hpp"

#include <gtest/gtest.h>

namespace pdlb::offload {
namespace {

/// Loops that are estimated at `seconds`, of which a GPU is predicted to need a tenth and the CPU a half.
Prospects first_run(double seconds) {
    return {.record = {.predicted = {0, 0.5e-9, 0.1e-9, 0}, .is_predicted = true, .calls = 1},
            .estimate_ns = seconds * 1e9,
            .opening_s = 0.3};
}

Prospects later_run(double seconds) {
    Prospects prospects = first_run(seconds);
    prospects.record.earlier_calls = 1;
    prospects.timed_rate = 1e-9;
    return prospects;
}

TEST(Choice, LoopsShorterThanTheOpeningNeedNoPrediction) {
    EXPECT_FALSE(may_gain(first_run(0.1)));
    EXPECT_FALSE(may_gain(later_run(0.2)));
    EXPECT_TRUE(may_gain(first_run(1)));
}

TEST(Choice, AFirstRunBuildsForLaterOnes) {
    EXPECT_EQ(best_target(first_run(1)), Target::gpu);
}

TEST(Choice, OnlyTheVeryFirstRunCountsOnTheEstimateBeingLow) {
    EXPECT_EQ(best_target(first_run(0.25)), Target::gpu);
    Prospects warm = first_run(0.25);
    warm.is_built[std::size_t(Target::gpu)] = true;
    EXPECT_EQ(best_target(warm), Target::original);
    Prospects slower = first_run(10);
    slower.record.predicted = {0, 2e-9, 1.1e-9, 0};
    EXPECT_EQ(best_target(slower), Target::original);
}

TEST(Choice, ASplitMustPromiseAClearGain) {
    Prospects prospects = first_run(10);
    prospects.record.predicted[std::size_t(Target::split)] = 0.09e-9;
    EXPECT_EQ(best_target(prospects), Target::gpu);
    prospects.record.predicted[std::size_t(Target::split)] = 0.06e-9;
    EXPECT_EQ(best_target(prospects), Target::split);
}

TEST(Choice, ASplitIsNoQuickerThanItsDevicesTogether) {
    const std::vector<DeviceInfo> devices{{.kind = DeviceKind::cpu}, {.kind = DeviceKind::gpu}};
    EXPECT_DOUBLE_EQ(least_split_rate({.predicted = {0, 3, 6, 0}}, devices), 2);
    EXPECT_EQ(least_split_rate({.predicted = {0, 3, 0, 0}}, devices), 0);
}

TEST(Choice, ALaterRunBuildsOnlyWhatItRepaysItself) {
    EXPECT_EQ(best_target(later_run(1)), Target::original);
    EXPECT_EQ(best_target(later_run(3)), Target::gpu);
    Prospects built = later_run(1);
    built.is_built[std::size_t(Target::cpu)] = true;
    EXPECT_EQ(best_target(built), Target::cpu);
}

TEST(Choice, AMeasurementOverrulesThePrediction) {
    Prospects prospects = later_run(10);
    prospects.record.measured[std::size_t(Target::gpu)] = 2e-9;
    EXPECT_EQ(best_target(prospects), Target::cpu);
    prospects.record.measured[std::size_t(Target::cpu)] = 1e-9;
    EXPECT_EQ(best_target(prospects), Target::original);
}

TEST(Choice, ASlowCallCountsOnlyOnceItIsRepeated) {
    Prospects prospects = later_run(10);
    prospects.record.note_rate(Target::gpu, 0.1e-9);
    prospects.record.note_rate(Target::gpu, 2e-9);
    EXPECT_EQ(best_target(prospects), Target::gpu);
    prospects.record.note_rate(Target::gpu, 2e-9);
    EXPECT_EQ(best_target(prospects), Target::cpu);
}

TEST(Choice, ManyShortCallsRepayTheOpeningTogether) {
    Prospects prospects = later_run(0.01);
    EXPECT_EQ(best_target(prospects), Target::original);
    prospects.calls_left = 1000;
    EXPECT_EQ(best_target(prospects), Target::gpu);
}

TEST(Choice, AForcedWayThatIsClosedGivesWayToAnother) {
    EXPECT_EQ(forced_target(first_run(1).record, Target::cpu), Target::cpu);
    EXPECT_EQ(forced_target(first_run(1).record, Target::split), Target::gpu);
    EXPECT_EQ(forced_target({}, Target::cpu), Target::original);
}

}  // namespace
}  // namespace pdlb::offload
