#include "frontend/offload/choice.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "frontend/offload/nest_jobs.hpp"
#include "frontend/offload/nest_sketch.hpp"
#include "frontend/offload/unweighed_calls.hpp"

namespace pdlb::offload {
namespace {

/// Loops that are estimated at `seconds`, of which a GPU is predicted to need a tenth and the CPU a half. A worker
/// needs a little more, and opens a little sooner.
Prospects first_run(double seconds) {
    const Rates rates{{0, 0.5e-9, 0.1e-9, 0, 0.6e-9, 0.11e-9}};
    return {.record = {.predicted = {rates, rates}, .is_predicted = true, .calls = 1},
            .estimate_ns = seconds * 1e9,
            .opening_s = {{0, 0.4, 0.4, 0.4, 0.3, 0.3}},
            .building_s = {{0, 1.5, 1, 1.5, 1.5, 1}}};
}

Prospects later_run(double seconds) {
    Prospects prospects = first_run(seconds);
    prospects.record.earlier_calls = 1;
    prospects.timed_rate = 1e-9;
    prospects.building_s = {};
    return prospects;
}

Target target_now(const Prospects& prospects) {
    return best_choice(prospects).now;
}

TEST(NestSketch, AGpuIsNotExpectedToGainWithFewWorkItems) {
    const auto gpu_s = [](std::size_t items) {
        NestSketch sketch{.estimate_ns = 1e9, .jobs = {{.target = Target::gpu, .repeats = {1}}}};
        sketch.host_s[Target::gpu] = sketch.guessed_s[Target::gpu] = 0.01;
        sketch.jobs[0].request.commands.emplace_back(Launch{"k", {{items, 1, 1}, 1}});
        return guess_rates(sketch).usual[Target::gpu] * sketch.estimate_ns;
    };
    EXPECT_GT(gpu_s(64), 1);
    EXPECT_DOUBLE_EQ(gpu_s(1 << 20), 0.02);
}

TEST(Choice, LoopsShorterThanTheWaitNeedNoPrediction) {
    EXPECT_FALSE(may_gain(first_run(1)));
    EXPECT_FALSE(may_gain(later_run(0.2)));
    EXPECT_TRUE(may_gain(first_run(2)));
}

TEST(Choice, AFirstRunWaitsOnlyForWhatItRepaysItself) {
    EXPECT_EQ(target_now(first_run(1.2)), Target::original);
    EXPECT_EQ(target_now(first_run(2)), Target::worker_gpu);
    EXPECT_EQ(target_now(first_run(20)), Target::gpu);
}

/// Transfers make a device lose, but the GPU needs a tenth of the loops' time without them. Both pools are open.
Prospects in_time_loop() {
    Prospects prospects = later_run(0.01);
    const Rates travelling{{0, 2e-9, 2e-9, 0, 3e-9, 3e-9}};
    prospects.record.predicted = {travelling, travelling, {{0, 0, 0.1e-9, 0, 0, 0.2e-9}}};
    prospects.record.calls = 10;
    prospects.opening_s = {};
    prospects.may_hold = true;
    return prospects;
}

TEST(Choice, ArraysAreHeldWhereTheCodeAllowsItAndThatIsQuicker) {
    Prospects prospects = in_time_loop();
    EXPECT_EQ(target_now(prospects), Target::gpu);
    EXPECT_TRUE(should_hold(prospects, Target::gpu));
    EXPECT_DOUBLE_EQ(alternative_s(prospects), 0.01);
    prospects.record.held[Target::gpu] = 4e-9;  // The host has taken them back in every pass.
    EXPECT_EQ(target_now(prospects), Target::original);
    EXPECT_FALSE(should_hold(prospects, Target::gpu));
    prospects = in_time_loop();
    prospects.may_hold = false;
    EXPECT_EQ(target_now(prospects), Target::original);
}

TEST(Choice, ArraysAreHeldOnlyIfTheCallsRepayTheirOneTransfer) {
    Prospects prospects = in_time_loop();
    prospects.record.predicted.usual = prospects.record.predicted.kept = {{0, 20e-9, 20e-9, 0, 30e-9, 30e-9}};
    EXPECT_EQ(target_now(prospects), Target::original);
    prospects.record.held[Target::gpu] = 0.1e-9;  // An earlier run's calls, which leave that transfer out.
    EXPECT_EQ(target_now(prospects), Target::original);
    prospects.calls_left = 100;
    EXPECT_EQ(target_now(prospects), Target::gpu);
    prospects.calls_left = 1;
    prospects.calls_held[Target::gpu] = 1;
    EXPECT_EQ(target_now(prospects), Target::gpu);
}

TEST(Choice, NoCallWaitsForAnOpeningOnTheHopeThatArraysStay) {
    Prospects prospects = in_time_loop();
    prospects.opening_s = first_run(1).opening_s;
    prospects.calls_left = 1000;
    EXPECT_EQ(target_now(prospects), Target::original);
    EXPECT_EQ(best_choice(prospects).ahead, Target::worker_gpu);
    prospects.record.held[Target::gpu] = 0.1e-9;
    EXPECT_EQ(target_now(prospects), Target::gpu);
}

TEST(Choice, ToTimeTheLoopsAgainMustAlsoRepayMovingTheHeldArrays) {
    Prospects prospects = in_time_loop();
    EXPECT_TRUE(should_retime(prospects, Target::gpu, 3));
    prospects.moving_s = 0.1;
    EXPECT_FALSE(should_retime(prospects, Target::gpu, 3));
}

TEST(Choice, CallsThatMayNotComeRepayNothing) {
    Prospects prospects = first_run(0.01);
    prospects.record.calls = 1000;
    prospects.spent_s = 10;
    EXPECT_EQ(target_now(prospects), Target::original);
    EXPECT_FALSE(best_choice(prospects).ahead);
    prospects.spent_s = 100;
    EXPECT_NE(target_now(prospects), Target::original);
    prospects.waited_s = 3;
    EXPECT_EQ(target_now(prospects), Target::original);
}

TEST(Choice, WhatIsNotAwaitedIsPreparedIfItCouldGain) {
    EXPECT_TRUE(is_worth_preparing(first_run(1)));
    EXPECT_FALSE(is_worth_preparing(first_run(0.05)));
    EXPECT_FALSE(is_worth_preparing(later_run(1)));
    Prospects often = first_run(0.01);
    often.record.calls = 100;
    EXPECT_TRUE(is_worth_preparing(often));
    often.timed_rate = 0.1e-9;
    EXPECT_FALSE(is_worth_preparing(often));
    Prospects new_size = later_run(1);
    new_size.record.is_predicted = false;
    EXPECT_TRUE(is_worth_preparing(new_size));
}

TEST(Choice, ASplitMustPromiseAClearGain) {
    Prospects prospects = later_run(100);
    prospects.record.predicted.usual[Target::split] = 0.09e-9;
    EXPECT_EQ(target_now(prospects), Target::gpu);
    prospects.record.predicted.usual[Target::split] = 0.06e-9;
    EXPECT_EQ(target_now(prospects), Target::split);
}

TEST(Choice, ASplitIsNoQuickerThanItsDevicesTogether) {
    const std::vector<DeviceInfo> devices{{.kind = DeviceKind::cpu}, {.kind = DeviceKind::gpu}};
    EXPECT_DOUBLE_EQ(least_split_rate({{0, 3, 6}}, devices), 2);
    EXPECT_EQ(least_split_rate({{0, 3, 0}}, devices), 0);
}

TEST(Choice, TheServiceLetsAShortProgramGain) {
    Prospects prospects = later_run(0.1);
    EXPECT_EQ(target_now(prospects), Target::original);
    prospects.opening_s[Target::worker_gpu] = loading_s;
    EXPECT_EQ(target_now(prospects), Target::worker_gpu);
}

TEST(Choice, AMeasurementOverrulesThePredictionForBothProcesses) {
    Prospects prospects = later_run(10);
    prospects.record.measured[Target::worker_gpu] = 2e-9;
    EXPECT_EQ(target_now(prospects), Target::cpu);
    prospects.record.measured[Target::cpu] = 1e-9;
    EXPECT_EQ(target_now(prospects), Target::original);
}

TEST(Choice, ASlowCallCountsOnlyOnceItIsRepeated) {
    Prospects prospects = later_run(100);
    prospects.record.note_rate(Target::gpu, 0.1e-9);
    prospects.record.note_rate(Target::gpu, 2e-9);
    EXPECT_EQ(target_now(prospects), Target::gpu);
    prospects.record.note_rate(Target::gpu, 2e-9);
    EXPECT_EQ(target_now(prospects), Target::cpu);
}

TEST(Choice, ATargetThatHasJustBeenTriedGetsAFewCallsIfThoseCostLittle) {
    Prospects prospects = later_run(0.001);
    prospects.opening_s = {{0, HUGE_VAL, 0, HUGE_VAL, HUGE_VAL, HUGE_VAL}};
    prospects.record.measured[Target::gpu] = 3e-9;
    prospects.calls_left = 5000;
    EXPECT_EQ(target_now(prospects), Target::original);
    prospects.calls_run[Target::gpu] = 1;
    EXPECT_EQ(target_now(prospects), Target::gpu);
    prospects.calls_run[Target::gpu] = 6;
    EXPECT_EQ(target_now(prospects), Target::original);
    prospects.calls_run[Target::gpu] = 1;
    prospects.calls_left = 100;
    EXPECT_EQ(target_now(prospects), Target::original);
}

TEST(Choice, ASlowSpellOfThreadsDoesNotRuleThemOut) {
    NestRecord record;
    for (const double rate : {5e-9, 0.1e-9, 20e-9, 20e-9, 20e-9}) record.note_rate_of_threads(rate);
    EXPECT_LT(record.measured[Target::original], 0.2e-9);
    for (int call = 0; call < 30; ++call) record.note_rate_of_threads(20e-9);
    EXPECT_EQ(record.measured[Target::original], 20e-9);
}

TEST(Choice, LoopsThatLoseAreTimedAgainWhereThatCostsLittle) {
    Prospects prospects = later_run(0.001);
    prospects.calls_left = 5000;
    EXPECT_TRUE(should_retime(prospects, Target::gpu, std::nullopt));
    EXPECT_FALSE(should_retime(prospects, Target::gpu, 0.1));
    EXPECT_TRUE(should_retime(prospects, Target::gpu, 0.3));
    EXPECT_FALSE(should_retime(later_run(1), Target::gpu, std::nullopt));
}

TEST(Choice, AWorkerOpensWhileShortCallsKeepTheirLoops) {
    Prospects prospects = later_run(0.01);
    EXPECT_FALSE(best_choice(prospects).ahead);
    prospects.record.calls = 100;
    EXPECT_EQ(target_now(prospects), Target::original);
    EXPECT_EQ(best_choice(prospects).ahead, Target::worker_gpu);
    prospects.opening_s[Target::worker_gpu] = 0;
    EXPECT_EQ(target_now(prospects), Target::worker_gpu);
}

TEST(Choice, NoCallWaitsInTheHopeThatItsInputsStay) {
    Prospects prospects = later_run(0.2);
    prospects.record.predicted.usual = {{0, 2e-9, 2e-9, 0, 2e-9, 2e-9}};
    EXPECT_FALSE(best_choice(prospects).ahead);
    prospects.calls_left = prospects.record.earlier_calls = 100;
    EXPECT_EQ(target_now(prospects), Target::original);
    EXPECT_EQ(best_choice(prospects).ahead, Target::worker_gpu);
    prospects.opening_s[Target::worker_gpu] = 0;
    EXPECT_EQ(target_now(prospects), Target::worker_gpu);
}

TEST(Choice, ManyShortCallsRepayTheOpeningTogether) {
    Prospects prospects = later_run(0.01);
    prospects.opening_s[Target::worker_cpu] = prospects.opening_s[Target::worker_gpu] = HUGE_VAL;
    EXPECT_EQ(target_now(prospects), Target::original);
    prospects.calls_left = 1000;
    EXPECT_EQ(target_now(prospects), Target::gpu);
}

TEST(Choice, AForcedWayThatIsClosedGivesWayToAnother) {
    Prospects prospects = first_run(1);
    EXPECT_EQ(forced_target(prospects, Target::cpu, false), Target::cpu);
    EXPECT_EQ(forced_target(prospects, Target::cpu, true), Target::worker_cpu);
    EXPECT_EQ(forced_target(prospects, Target::split, false), Target::gpu);
    prospects.opening_s[Target::worker_cpu] = HUGE_VAL;
    EXPECT_EQ(forced_target(prospects, Target::cpu, true), Target::cpu);
    EXPECT_EQ(forced_target({}, Target::cpu, false), Target::original);
}

TEST(Choice, AJobNamesOnlyDevicesWithExactFloats) {
    std::vector<DeviceInfo> devices{{.id = "gpu0", .kind = DeviceKind::gpu},
                                    {.id = "gpu1", .kind = DeviceKind::gpu, .has_exact_floats = true}};
    EXPECT_EQ(selector_for(DeviceKind::gpu, devices), "gpu1");
    EXPECT_FALSE(devices[0].matches(selector_for(DeviceKind::gpu, std::span(devices).first(1))));
    devices[0].has_exact_floats = true;
    EXPECT_EQ(selector_for(DeviceKind::gpu, devices), "gpu");
}

TEST(UnweighedCalls, OnlySoManyOfOneSizePassAndAreCounted) {
    const int nest = 0;
    allow_unweighed_calls(&nest, 1e5, 2);
    EXPECT_FALSE(passes_unweighed(&nest, 2e5));
    EXPECT_TRUE(passes_unweighed(&nest, 1e5));
    EXPECT_TRUE(passes_unweighed(&nest, 1.01e5));
    EXPECT_FALSE(passes_unweighed(&nest, 1e5));
    EXPECT_EQ(take_unweighed_calls(&nest, 1e5), 2);
    EXPECT_EQ(take_unweighed_calls(&nest, 1e5), 0);
}

}  // namespace
}  // namespace pdlb::offload
