#include "schedule/invented.hpp"

namespace pdlb::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::SizeIs;

TEST(Scheduler, ATaskWaitsForRoomOnItsDeviceAndIsNotOvertaken) {
    Scheduler scheduler({{invented("gpu0", 3, 100)}}, "fcfs");
    scheduler.add({task(0, {1}, 60), task(1, {1}, 60), task(2, {1}, 10)}, 0);
    EXPECT_THAT(scheduler.take(0, 0, 0), SizeIs(1));
    EXPECT_THAT(scheduler.take(0, 1, 0), IsEmpty());
    scheduler.finish(0, 0);
    EXPECT_EQ(scheduler.take(0, 1, 1).at(0).task, 1);
}

TEST(Scheduler, TinyTasksShareALaneAndOthersDoNot) {
    Scheduler scheduler({{invented("gpu0", 4)}}, "fcfs");
    std::vector<Task> tasks;
    for (TaskId id = 0; id < 5; ++id) tasks.emplace_back(task(id, {id == 3 ? 1 : 1e-6})).batchable = true;
    scheduler.add(tasks, 0);
    EXPECT_THAT(scheduler.take(0, 0, 0), SizeIs(3));
    EXPECT_THAT(scheduler.take(0, 1, 0), SizeIs(1));
}

/// Alone, each is quicker on the CPU.
std::vector<Task> tiny_tasks(std::size_t count) {
    std::vector<Task> tasks;
    for (TaskId id = 0; id < count; ++id) {
        tasks.emplace_back(task(id, {1e-6, 1e-6})).batchable = true;
        tasks.back().estimates[0]->launch_s = 60e-6;
        tasks.back().estimates[1]->launch_s = 80e-6;
    }
    return tasks;
}

TEST(Scheduler, ManyTinyTasksFillAGpusBatchesAndASlowCpuJoinsOnlyIfTheGpuIsHeldUp) {
    Scheduler scheduler({{invented("cpu0"), invented("gpu0", 12)}, 16}, "auto");
    scheduler.add(tiny_tasks(600), 0);
    EXPECT_THAT(scheduler.take(1, 0, 0), SizeIs(256));
    EXPECT_THAT(scheduler.take(0, 0, 0), IsEmpty());
    EXPECT_THAT(scheduler.take(1, 1, 0), SizeIs(256));
    EXPECT_THAT(scheduler.take(0, 0, 1), SizeIs(64));
}

TEST(Simulator, AFloodTakesAsLongAsItsBatchesOrItsSubmission) {
    std::vector<SimulatedJob> jobs;
    for (const Task& tiny : tiny_tasks(6400)) jobs.push_back({tiny});
    jobs.back().after = {0, 6000};
    const auto runs_with = [&](const std::optional<PoolCosts>& costs) {
        return simulate(cpu_and_gpu(), "cpu-only", jobs, 1, costs);
    };
    EXPECT_NEAR(runs_with({}).back().end_s, 6400 * 61e-6, 1e-3);
    EXPECT_NEAR(runs_with(PoolCosts{0, 5e-6 / 16}).back().end_s, 100 * (61e-6 + 63 * 6e-6), 1e-3);
    const std::vector<SimulatedRun> runs = runs_with(PoolCosts{20e-6, 5e-6 / 16});
    EXPECT_NEAR(runs.back().end_s, 6400 * 20e-6, 5e-3);
    EXPECT_GE(runs.back().start_s, runs[6000].end_s);
}

TEST(Scheduler, TasksThatAllStartAtOnceGoByLeastDataAndOthersByLongest) {
    const auto order_on = [](unsigned lanes) {
        Scheduler scheduler({{invented("gpu0", lanes)}}, "auto");
        std::vector tasks{task(0, {2}), task(1, {3}), task(2, {1})};
        for (Task& each : tasks) each.estimates[0]->host_s = each.estimates[0]->kernel_s / 10;
        scheduler.add(tasks, 0);
        return drain(scheduler, 0);
    };
    EXPECT_THAT(order_on(3), ElementsAre(2, 0, 1));
    EXPECT_THAT(order_on(2), ElementsAre(1, 0, 2));
}

TEST(Scheduler, AFewTinyTasksGoWhereEachIsQuickest) {
    Scheduler scheduler({{invented("cpu0"), invented("gpu0")}, 16}, "auto");
    scheduler.add(tiny_tasks(1), 0);
    EXPECT_EQ(scheduler.owner_of(0), 0);
}

TEST(Scheduler, TinyTasksDoNotWaitForAGpuToOpen) {
    Scheduler scheduler({{invented("cpu0"), invented("gpu0", 12)}, 16}, "auto");
    scheduler.note_opening(1, 0.15);
    scheduler.add(tiny_tasks(600), 0);
    EXPECT_THAT(drain(scheduler, 0), SizeIs(600));
}

std::vector<Task> pictures(std::size_t count, std::initializer_list<double> kernel_s, double coding_s) {
    std::vector<Task> tasks;
    for (TaskId id = 0; id < count; ++id) {
        tasks.emplace_back(task(id, kernel_s)).batchable = true;
        for (auto& estimate : tasks.back().estimates) estimate->coding_s = coding_s;
    }
    return tasks;
}

/// How many tasks each worker thread of the first device takes, until one gets none.
std::vector<std::size_t> fill_workers(Scheduler& scheduler) {
    std::vector<std::size_t> counts;
    for (unsigned worker = 0; worker < scheduler.machine().worker_threads(0); ++worker) {
        if (const std::size_t count = scheduler.take(0, worker, 0).size(); count > 0) counts.push_back(count);
    }
    return counts;
}

TEST(Scheduler, ADeviceTakesMoreTasksThanItHasLanesOnlyAsFarAsTheyDecodeAndEncode) {
    const auto started = [](double kernel_s, double coding_s) {
        Scheduler scheduler({{invented("cpu0")}, 16}, "auto");
        scheduler.add(pictures(200, {kernel_s}, coding_s), 0);
        return fill_workers(scheduler);
    };
    EXPECT_THAT(started(1e-3, 0), SizeIs(1));
    EXPECT_THAT(started(10, 0.1), SizeIs(2));
    EXPECT_THAT(started(1e-3, 0.1), SizeIs(21));
    EXPECT_THAT(started(1e-6, 0.9e-3), testing::AllOf(SizeIs(21), testing::Each(5)));
}

TEST(Scheduler, CodingKeepsAllCoresBusyOnAnyMachine) {
    EXPECT_NEAR(makespan({{invented("cpu0")}, 16}, "auto", pictures(320, {2e-4}, 0.1)), 2, 0.2);
    EXPECT_NEAR(makespan({{invented("cpu0"), invented("gpu0", 12)}, 64}, "auto", pictures(1280, {1, 2e-4}, 0.1)), 2,
                0.2);
}

TEST(Scheduler, CoresDoNotWaitForAGpuToOpenBeforeTheyDecode) {
    Scheduler scheduler({{invented("cpu0"), invented("gpu0", 3)}, 4}, "auto");
    scheduler.note_opening(1, 0.15);
    scheduler.add(pictures(200, {5e-3, 2e-4}, 0.1), 0);
    EXPECT_THAT(fill_workers(scheduler), SizeIs(testing::Ge(4)));
}

TEST(Scheduler, TheCpuWorksThroughAStreamWhileTheGpuOpens) {
    Scheduler scheduler({{invented("cpu0"), invented("gpu0", 12)}, 16}, "auto");
    scheduler.note_opening(1, 0.24);
    for (TaskId id = 0; id < 64; ++id) {
        Task frame = task(id, {3e-3, 2e-5});
        frame.estimates[1]->host_s = 1e-3;
        scheduler.add({frame}, 0);
    }
    EXPECT_THAT(drain(scheduler, 0), SizeIs(testing::Ge(32)));
}

TEST(Scheduler, AWithdrawnTaskIsNeverTaken) {
    Scheduler scheduler(cpu_and_gpu(), "pdlb");
    scheduler.add({task(0, {1, 2}), task(1, {1, 3})}, 0);
    EXPECT_TRUE(scheduler.withdraw(1));
    EXPECT_FALSE(scheduler.withdraw(1));
    EXPECT_THAT(drain(scheduler, 1), ElementsAre(0));
}

TEST(Scheduler, NewEstimatesMoveQueuedTasks) {
    for (const char* policy : {"auto", "pdlb"}) {
        Scheduler scheduler(cpu_and_gpu(), policy);
        scheduler.add({task(0, {1, 2})}, 0);
        EXPECT_EQ(scheduler.owner_of(0), 0);
        scheduler.revise([](Task& queued) { queued.estimates[0]->kernel_s = 50; }, 0);
        EXPECT_EQ(scheduler.owner_of(0), 1);
    }
}

TEST(Scheduler, ALostDevicesTasksMoveOrAreReturned) {
    for (const std::string& policy : policy_names()) {
        Scheduler scheduler(cpu_and_gpu(), policy);
        scheduler.add({task(0, {100, 1}), task(1, {never, 1})}, 0);
        EXPECT_THAT(scheduler.lose(1, 0), ElementsAre(1)) << policy;
        EXPECT_THAT(drain(scheduler, 1), IsEmpty()) << policy;
        EXPECT_THAT(drain(scheduler, 0), ElementsAre(0)) << policy;
    }
}

}  // namespace
}  // namespace pdlb::test
