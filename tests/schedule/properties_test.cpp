#include <array>
#include <map>
#include <numeric>
#include <random>

#include "schedule/invented.hpp"
#include "schedule/lower_bound.hpp"

namespace pdlb::test {
namespace {

/// A machine of two to nine unequal devices, and jobs with wrong predictions, tight memory and dependencies.
struct RandomPool {
    explicit RandomPool(unsigned seed) : random(seed) {
        machine = {{invented("cpu0", 1, 1000)}, below(2) * 16, 1000 + below(2000)};
        for (unsigned gpu = 0, gpus = 1 + below(8); gpu < gpus; ++gpu) {
            machine.devices.push_back(invented("gpu" + std::to_string(gpu), 1 + below(4), 1000));
        }
        for (unsigned count = 1 + below(40); jobs.size() < count;) jobs.push_back(next_job());
    }

    unsigned below(std::size_t limit) { return unsigned(random() % limit); }
    double seconds() { return below(5) == 0 ? 0 : std::lognormal_distribution(-7.0, 3.0)(random); }
    Estimate estimate() {
        return {seconds(),
                seconds(),
                seconds(),
                seconds(),
                0.25 * (1 + below(4)),
                Estimate::Basis(below(4)),
                below(3) == 0 ? seconds() : 0};
    }

    SimulatedJob next_job() {
        SimulatedJob job{{.memory = below(1000), .batchable = below(2) == 0}};
        const std::size_t surely = below(machine.devices.size());
        for (std::size_t device = 0; device < machine.devices.size(); ++device) {
            const bool runs = device == surely || below(4) > 0;
            job.predicted.estimates.push_back(runs ? std::optional(estimate()) : std::nullopt);
            job.actual.push_back(runs ? std::optional(estimate()) : std::nullopt);
        }
        while (!jobs.empty() && below(3) == 0) job.after.push_back(below(jobs.size()));
        return job;
    }

    std::mt19937 random;
    Machine machine;
    std::vector<SimulatedJob> jobs;
};

void expect_within_memory(const RandomPool& pool, const std::vector<SimulatedRun>& runs, double time_s) {
    std::map<std::size_t, std::size_t> on_device;
    std::size_t everywhere = 0;
    for (std::size_t job = 0; job < runs.size(); ++job) {
        if (runs[job].start_s > time_s || runs[job].end_s <= time_s) continue;
        EXPECT_LE(on_device[runs[job].device] += pool.jobs[job].predicted.memory, 1000);
        EXPECT_LE(everywhere += pool.jobs[job].predicted.memory, pool.machine.memory_bytes);
    }
}

class UnderEveryPolicy : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(Scheduler, UnderEveryPolicy, testing::ValuesIn(policy_names()));

TEST_P(UnderEveryPolicy, EveryJobRunsWhereItCanAfterWhatItNeedsAndWithinMemory) {
    for (unsigned seed = 0; seed < 60 && !HasFailure(); ++seed) {
        SCOPED_TRACE(seed);
        const RandomPool pool(seed);
        const std::vector<SimulatedRun> runs = simulate(pool.machine, GetParam(), pool.jobs, seed);
        for (std::size_t job = 0; job < runs.size(); ++job) {
            const SimulatedRun& run = runs[job];
            ASSERT_TRUE(pool.jobs[job].predicted.runs_on(run.device));
            EXPECT_GE(run.end_s - run.start_s, pool.jobs[job].actual[run.device]->total_s() - 1e-9);
            for (const std::size_t needed : pool.jobs[job].after) EXPECT_GE(run.start_s, runs[needed].end_s);
            expect_within_memory(pool, runs, run.start_s);
        }
    }
}

TEST_P(UnderEveryPolicy, EveryTaskIsTakenOnceOrWithdrawnWhateverTheOrderOfEvents) {
    for (unsigned seed = 0; seed < 60; ++seed) {
        RandomPool pool(seed);
        Scheduler scheduler(pool.machine, GetParam(), seed);
        std::vector<int> endings(pool.jobs.size());
        for (TaskId added = 0, turn = 0; added < pool.jobs.size() || scheduler.queued() > 0; ++turn) {
            ASSERT_LT(turn, 100'000) << "seed " << seed;
            const std::size_t device = pool.below(pool.machine.devices.size());
            const unsigned lane = pool.below(pool.machine.worker_threads(device));
            const double now_s = 1e-3 * double(turn);
            const unsigned event = pool.below(20);
            if (event < 8 && added < pool.jobs.size()) {
                pool.jobs[added].predicted.id = added;
                scheduler.add({pool.jobs[added++].predicted}, now_s);
            } else if (event == 8) {
                const TaskId id = pool.below(pool.jobs.size());
                endings[id] += scheduler.withdraw(id) ? 1 : 0;
            } else if (event == 9) {
                scheduler.revise([&](Task& queued) { queued.estimates = pool.jobs[queued.id].actual; }, now_s);
            } else {
                scheduler.finish(device, lane, event < 18 ? std::optional(pool.seconds()) : std::nullopt);
                for (const Assignment& taken : scheduler.take(device, lane, now_s)) ++endings[taken.task];
            }
        }
        ASSERT_THAT(endings, testing::Each(1)) << "seed " << seed;
    }
}

TEST(Scheduler, AFloodOfTinyTasksNeverWaitsWhileEveryWorkerIsIdle) {
    std::vector<unsigned> seeds(200);
    std::iota(seeds.begin(), seeds.end(), 0);
    seeds.push_back(8701);  // What the owner leaves is far down in the order of the thief.
    for (const unsigned seed : seeds) {
        RandomPool pool(seed);
        const auto up_to_us = [&](unsigned most) { return 1e-6 * pool.below(most); };
        Machine machine{{invented("cpu0"), invented("gpu0", 8 + pool.below(5))}, 16};
        if (pool.below(4) == 0) machine.devices.push_back(invented("gpu1", 12));
        std::array<Task, 20> kinds;
        for (Task& kind : kinds) {
            kind.batchable = pool.below(8) > 0;
            for (const DeviceInfo& device : machine.devices) {
                const double share = device.kind == DeviceKind::cpu ? 0.06 : 0.008;
                kind.estimates.emplace_back(Estimate{.launch_s = up_to_us(80),
                                                     .kernel_s = up_to_us(seed % 3 > 0 ? 130 : 1000),
                                                     .share = share,
                                                     .basis = Estimate::Basis(pool.below(4))});
            }
        }
        std::vector<SimulatedJob> jobs;
        while (jobs.size() < 100) jobs.push_back({kinds.at(pool.below(1 + seed % kinds.size()))});
        EXPECT_NO_THROW(simulate(machine, "auto", jobs, seed)) << "seed " << seed;
    }
}

TEST(LowerBound, NoPolicyBeatsIt) {
    for (unsigned seed = 0; seed < 6; ++seed) {
        const RandomPool pool(seed);
        std::vector<Task> tasks;
        tasks.reserve(pool.jobs.size());
        for (const SimulatedJob& job : pool.jobs) tasks.push_back(job.predicted);
        const double bound_s = makespan_lower_bound(pool.machine, tasks);
        for (const std::string& policy : policy_names()) {
            EXPECT_GE(makespan(pool.machine, policy, tasks), bound_s * (1 - 1e-9)) << policy << ", seed " << seed;
        }
    }
}

}  // namespace
}  // namespace pdlb::test
