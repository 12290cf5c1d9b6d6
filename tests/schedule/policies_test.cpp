#include "schedule/invented.hpp"
#include "schedule/lower_bound.hpp"

namespace pdlb::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

Scheduler with_mixed_tasks(const std::string& policy) {
    Scheduler scheduler(cpu_and_gpu(), policy);
    scheduler.add({task(0, {3, 2}, 30), task(1, {1, 5}, 10), task(2, {9, 1}, 50), task(3, {2, 2}, 20),
                   task(4, {6, 2}, 40), task(5, {1, 2}, 5)},
                  0);
    return scheduler;
}

TEST(PaperPolicy, ADeviceTakesFromItsTopThenStealsFromTheOthersBottom) {
    Scheduler for_cpu = with_mixed_tasks("pdlb");
    EXPECT_THAT(drain(for_cpu, 0), ElementsAre(1, 5, 3, 0, 4, 2));
    Scheduler for_gpu = with_mixed_tasks("pdlb");
    EXPECT_THAT(drain(for_gpu, 1), ElementsAre(2, 4, 0, 3, 5, 1));
}

TEST(PaperPolicy, WithThreeDevicesTheLeadIsOverTheSecondFastest) {
    Scheduler scheduler({{invented("cpu0"), invented("gpu0"), invented("gpu1")}}, "pdlb");
    scheduler.add({task(0, {100, 1, 2}), task(1, {5, 1, 4})}, 0);
    EXPECT_THAT(drain(scheduler, 1), ElementsAre(1, 0));
}

TEST(Baselines, EachGivesTheCpuWhatItsDefinitionSays) {
    const auto cpu_takes = [](const std::string& policy) {
        Scheduler scheduler = with_mixed_tasks(policy);
        return drain(scheduler, 0);
    };
    EXPECT_THAT(cpu_takes("suitability"), ElementsAre(1, 5, 3));
    EXPECT_THAT(cpu_takes("fcfs"), ElementsAre(0, 1, 2, 3, 4, 5));
    EXPECT_THAT(cpu_takes("cpu-only"), ElementsAre(0, 1, 2, 3, 4, 5));
    EXPECT_THAT(cpu_takes("gpu-only"), IsEmpty());
    EXPECT_THAT(cpu_takes("input-size"), ElementsAre(1, 3, 5));
    EXPECT_THAT(cpu_takes("alternate"), testing::SizeIs(3));
}

TEST(Baselines, ATaskThatTheChosenKindCannotRunStillRuns) {
    Scheduler scheduler(cpu_and_gpu(), "gpu-only");
    scheduler.add({task(0, {1, never})}, 0);
    EXPECT_THAT(drain(scheduler, 0), ElementsAre(0));
}

TEST(AutoPolicy, PlacesAndOrdersTheManualsExample) {
    Scheduler scheduler(cpu_and_gpu(), "auto");
    scheduler.add({task(0, {2, 4}), task(1, {3, 2}), task(2, {9, 3}), task(3, {50, 2})}, 0);
    EXPECT_THAT(drain(scheduler, 0), ElementsAre(0, 1));
    EXPECT_THAT(drain(scheduler, 1), ElementsAre(3, 2));
}

TEST(AutoPolicy, CountsTheLossOnASlowerDeviceTwiceUnlessTheHistoryConfirmsIt) {
    const auto taken_by_cpu = [](Estimate::Basis basis, double cpu_s) {
        Scheduler scheduler(cpu_and_gpu(), "auto");
        std::vector tasks{task(0, {cpu_s, 2}), task(1, {never, 8})};
        tasks[0].estimates[0]->basis = basis;
        scheduler.add(tasks, 0);
        return drain(scheduler, 0).size();
    };
    EXPECT_EQ(taken_by_cpu(Estimate::Basis::history, 9.9), 1);
    EXPECT_EQ(taken_by_cpu(Estimate::Basis::model, 6.1), 0);
    EXPECT_EQ(taken_by_cpu(Estimate::Basis::model, 5.9), 1);
}

TEST(AutoPolicy, LeavesTheCpuIdleRatherThanLetItHoldUpTheRun) {
    const std::vector<Task> tasks(10, task(0, {100, 1}));
    EXPECT_DOUBLE_EQ(makespan(cpu_and_gpu(), "auto", tasks), 10);
    EXPECT_DOUBLE_EQ(makespan(cpu_and_gpu(), "pdlb", tasks), 100);
}

TEST(AutoPolicy, GivesTheCpuWhatItLosesLeastOnInProportion) {
    std::vector<Task> tasks(8, task(0, {5, 0.5}));
    tasks.insert(tasks.end(), 2, task(0, {12, 6}));
    EXPECT_NEAR(makespan(cpu_and_gpu(), "auto", tasks), 12, 1e-9);
}

TEST(AutoPolicy, KeepsTheCpuDeviceOffTheCoresThatFeedTheGpu) {
    const Machine machine{{invented("cpu0"), invented("gpu0", 12)}, 16};
    Task streaming = task(0, {0.1, 0.001});
    streaming.estimates[1]->host_s = 0.1;
    const std::vector<Task> tasks(120, streaming);
    EXPECT_LE(makespan(machine, "auto", tasks), makespan(machine, "gpu-only", tasks) * 1.001);
    EXPECT_GT(makespan(machine, "fcfs", tasks), makespan(machine, "gpu-only", tasks) * 1.03);
}

TEST(AutoPolicy, SavesTheDriverNoTimeThatTheCpuDeviceWouldCostItsCallers) {
    const auto taken_by_cpu = [](double cpu_s) {
        Scheduler scheduler({{invented("cpu0"), invented("gpu0", 12)}, 16}, "auto");
        std::vector tasks{task(0, {cpu_s, 0}), task(1, {never, 0}), task(2, {never, 0})};
        for (Task& each : tasks) each.estimates[1]->launch_s = each.id == 0 ? 0.002 : 0.025;
        scheduler.add(tasks, 0);
        return drain(scheduler, 0);
    };
    EXPECT_THAT(taken_by_cpu(0.030), IsEmpty());
    EXPECT_THAT(taken_by_cpu(0.004), ElementsAre(0));
}

TEST(AutoPolicy, SavesTheCpuNoTimeThatStagingWouldTakeFromItsKernels) {
    const auto taken_by_gpu = [](double link_s) {
        Scheduler scheduler({{invented("cpu0"), invented("gpu0", 12)}, 16}, "auto");
        std::vector tasks{task(0, {0.001, 0.001}), task(1, {0.02, never}), task(2, {0.02, never})};
        for (Task& each : tasks) each.estimates[0]->share = 0.9;
        tasks[0].estimates[1]->link_s = link_s;
        scheduler.add(tasks, 0);
        return drain(scheduler, 1);
    };
    EXPECT_THAT(taken_by_gpu(0.0008), IsEmpty());
    EXPECT_THAT(taken_by_gpu(0.0004), ElementsAre(0));
}

TEST(AutoPolicy, LeavesAShortTaskToAComputingGpuWhoseFeedingItWouldDelay) {
    const auto taken_by_cpu = [](double host_s) {
        Scheduler scheduler({{invented("cpu0"), invented("gpu0", 12)}, 16}, "auto");
        std::vector tasks{task(0, {0.002, 0.0001}), task(1, {never, 0.005}), task(2, {never, 0.005})};
        tasks[1].estimates[1]->host_s = tasks[2].estimates[1]->host_s = host_s;
        scheduler.add(tasks, 0);
        return drain(scheduler, 0);
    };
    EXPECT_THAT(taken_by_cpu(0.007), IsEmpty());
    EXPECT_THAT(taken_by_cpu(0), ElementsAre(0));
}

TEST(AutoPolicy, OverlapsTasksThatComputeWithTasksThatMoveData) {
    const Machine machine{{invented("gpu0", 4)}};
    Task moving = task(0, {0});
    moving.estimates[0]->link_s = 1;
    std::vector<Task> tasks(20, task(0, {1}));
    tasks.insert(tasks.end(), 20, moving);
    EXPECT_LT(makespan(machine, "auto", tasks), 22);
    EXPECT_GT(makespan(machine, "fcfs", tasks), 36);
}

TEST(AutoPolicy, GivesShortTasksToTheCpuWhileTheGpuOpens) {
    Scheduler scheduler(cpu_and_gpu(), "auto");
    scheduler.note_opening(1, 0.15);
    scheduler.add({task(0, {0.01, 0.001}), task(1, {5, 0.05})}, 0);
    EXPECT_THAT(drain(scheduler, 0), ElementsAre(0));
}

TEST(AutoPolicy, StealsFromAGpuWhoseOpeningIsOverdue) {
    Scheduler scheduler(cpu_and_gpu(), "auto");
    scheduler.note_opening(1, 0.15);
    scheduler.add({task(0, {0.01, 0.001})}, 0.149);
    EXPECT_THAT(scheduler.take(0, 0, 0.151), IsEmpty());
    EXPECT_TRUE(scheduler.take(0, 0, 0.2).at(0).stolen);
}

TEST(AutoPolicy, StealsOnceTheOthersTaskHasLongOutlastedItsEstimate) {
    Scheduler scheduler(cpu_and_gpu(), "auto");
    scheduler.add({task(0, {50, 1}), task(1, {10, 1})}, 0);
    ASSERT_EQ(scheduler.take(1, 0, 0).at(0).task, 0);
    EXPECT_THAT(scheduler.take(0, 0, 0.5), IsEmpty());
    EXPECT_TRUE(scheduler.take(0, 0, 30).at(0).stolen);
}

TEST(AutoPolicy, AShortTaskIsNotPassedOverForEverByAStreamOfLongOnes) {
    Scheduler scheduler({{invented("gpu0", 2)}}, "auto");
    scheduler.add({task(0, {0.5}), task(1, {1})}, 0);
    for (TaskId id = 2; scheduler.take(0, 0, 0).at(0).task != 0; ++id) {
        ASSERT_LT(id, 5000);
        scheduler.finish(0, 0);
        scheduler.add({task(id, {1})}, 0);
    }
}

TEST(RatioPolicy, SharesEachSplitInTheIntegerRatioOfOneMeasuredSampleOnEachDevice) {
    // The paper's example: 160 ms and 25 ms make 1 to 6, so 2 and 13 of the 15 images in a split.
    Scheduler scheduler(cpu_and_gpu(), "ratio");
    std::vector<Task> images;
    constexpr TaskId count = 3 + 4 * 15;
    images.reserve(count);
    for (TaskId id = 0; id < count; ++id) images.push_back(task(id, {1, 1}, 4'200'000));
    scheduler.add(images, 0);
    EXPECT_EQ(scheduler.take(0, 0, 0).at(0).task, 0);
    EXPECT_EQ(scheduler.take(1, 0, 0).at(0).task, 1);
    scheduler.finish(1, 0, 0.025);
    EXPECT_THAT(scheduler.take(1, 0, 0), IsEmpty());
    scheduler.finish(0, 0);  // A sample that fails is no sample.
    EXPECT_EQ(scheduler.take(0, 0, 0).at(0).task, 2);
    scheduler.finish(0, 0, 0.160);

    std::vector<int> in_split(4);
    for (const TaskId id : drain(scheduler, 0)) ++in_split.at((id - 3) / 15);
    EXPECT_THAT(in_split, testing::Each(2));
    EXPECT_EQ(drain(scheduler, 1).size(), 4 * 13);
}

TEST(RatioPolicy, InASimulationItGoesByTheTrueTimesAndNotThePredictedOnes) {
    const std::vector jobs(2 + 15, SimulatedJob{task(0, {1, 100}, 4'200'000), task(0, {0.160, 0.025}).estimates});
    EXPECT_EQ(std::ranges::count(simulate(cpu_and_gpu(), "ratio", jobs), 0U, &SimulatedRun::device), 1 + 2);
}

TEST(LowerBound, IsTheFractionalOptimumOrTheLongestTask) {
    // The CPU takes the first task and a third of the second: 1 + 9/3 = 4 = 3 × 2/3 + 2.
    const std::vector<Task> divisible{task(0, {1, 4}), task(1, {9, 3}), task(2, {50, 2})};
    EXPECT_NEAR(makespan_lower_bound(cpu_and_gpu(), divisible), 4, 0.004);
    EXPECT_EQ(makespan_lower_bound(cpu_and_gpu(), std::vector{task(0, {8, 7})}), 7);
}

}  // namespace
}  // namespace pdlb::test
