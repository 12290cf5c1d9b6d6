#include "worker/recovery_policy.hpp"

#include <csignal>
#include <random>
#include <set>

#include "common/scratch.hpp"

namespace pdlb::worker {
namespace {

using test::Mentions;
using testing::ElementsAre;
using Phase = runtime::JobStart::Phase;

constexpr ProcessExit segfault{SIGSEGV, 0};
constexpr ProcessExit killed{SIGKILL, 0};

/// A policy, and the means to play its workers.
struct Workers {
    /// Job 0 has the timeout.
    explicit Workers(runtime::JobId jobs, double timeout_s = 0) {
        for (runtime::JobId job = 0; job < jobs; ++job) policy.add(job, job == 0 ? timeout_s : 0);
        policy.handle(ready);
    }

    /// Each as its number, and the device that it is held to.
    std::vector<std::string> assigned() {
        std::vector<std::string> all;
        for (const auto& [job, worker, device] : policy.assign([&](runtime::JobId) { return policy.current(); }))
            all.push_back(std::to_string(job) + device);
        return all;
    }
    void start(runtime::JobId job, std::size_t device, Phase phase = Phase::running, double predicted_s = 0) {
        policy.handle({job, {.device = device, .phase = phase, .predicted_s = predicted_s, .kernels = 1}, {0, job}},
                      now, policy.current());
    }
    void finish(runtime::JobId job, Outcome outcome = {Status::done}) {
        policy.handle(JobEnd{job, std::move(outcome)}, now, policy.current());
    }
    bool must_stop_at(double time) { return policy.must_stop_worker(now = time, policy.current()); }
    void restart(ProcessExit exit) {
        policy.worker_ended(exit, now, policy.current());
        policy.handle(ready);
    }
    bool has_work() const { return policy.has_waiting() || policy.has_jobs(policy.current()); }
    const Outcome& outcome(runtime::JobId job) {
        for (JobEnd& end : policy.take_ends()) EXPECT_TRUE(outcomes.emplace(end.job, std::move(end.outcome)).second);
        return outcomes.at(job);
    }

    const WorkerReady ready{{{"cpu0"}, {"gpu0"}}};
    WorkerOptions options;
    RecoveryPolicy policy{options};
    std::map<runtime::JobId, Outcome> outcomes;
    double now = 0;
};

TEST(RecoveryPolicy, GivesJobsThatCannotBeGuardedToThePrivateWorkerOneAtATime) {
    Workers workers(3);
    RecoveryPolicy& policy = workers.policy;
    const auto assign = [&] { return policy.assign([&](runtime::JobId job) { return policy.home_of(job); }); };
    EXPECT_EQ(assign().size(), 3);
    for (const runtime::JobId job : {0, 1}) workers.finish(job, {.status = Status::failed, .is_unguardable = true});
    EXPECT_THAT(policy.take_ends(), testing::IsEmpty());
    ASSERT_TRUE(policy.lacks_private_worker());
    for (const runtime::JobId job : {0, 1}) {
        const WorkerId own = policy.add_private_worker();
        assign();
        EXPECT_THAT(assign(), testing::IsEmpty());
        EXPECT_THAT(policy.jobs_of(own), ElementsAre(job));
        policy.handle(JobProgress{job}, 0, own);
        policy.worker_ended(segfault, 0, own);
        EXPECT_THAT(workers.outcome(job).error, Mentions("crashed"));
    }
    EXPECT_THAT(policy.jobs_of(policy.current()), ElementsAre(2));
    EXPECT_FALSE(policy.has_waiting());
}

TEST(RecoveryPolicy, RetriesThoseInFlightAloneWhereTheyWereAndFailsTheOneThatCrashesAgain) {
    Workers workers(3);
    EXPECT_THAT(workers.assigned(), ElementsAre("0", "1", "2"));
    workers.start(0, 0);
    workers.start(1, 1);
    workers.restart(segfault);
    EXPECT_THAT(workers.assigned(), ElementsAre("0cpu0"));
    EXPECT_THAT(workers.assigned(), ElementsAre());
    workers.start(0, 0);
    workers.restart(segfault);
    EXPECT_THAT(workers.outcome(0).error, Mentions("crashed on cpu0", "outside a buffer"));
    EXPECT_THAT(workers.assigned(), ElementsAre("1gpu0"));
    workers.finish(1);
    EXPECT_THAT(workers.assigned(), ElementsAre("2"));
}

TEST(RecoveryPolicy, ALostDeviceMakesSuspectsOnlyOfItsOwnJobs) {
    Workers workers(3);
    const Outcome lost{.status = Status::failed, .error = "code -36", .device = 1, .device_lost = true};
    workers.assigned();
    workers.start(0, 0);
    workers.start(1, 1);
    workers.finish(2, {.status = Status::failed, .device_lost = true});
    workers.finish(1, lost);
    ASSERT_TRUE(workers.must_stop_at(0));
    workers.restart(killed);
    EXPECT_THAT(workers.assigned(), ElementsAre("1gpu0"));
    workers.start(1, 1);
    workers.finish(1, lost);
    workers.restart(killed);
    EXPECT_THAT(workers.outcome(1).error, Mentions("gpu0", "code -36"));
    EXPECT_THAT(workers.assigned(), ElementsAre("0", "2"));
}

TEST(RecoveryPolicy, ADeviceThatNeverOpensFailsOnlyTheJobsThatNeedIt) {
    Workers workers(2);
    workers.assigned();
    workers.start(0, 0);
    workers.finish(1, {.status = Status::failed, .error = "cannot be opened", .device_lost = true});
    EXPECT_FALSE(workers.must_stop_at(0));
    workers.finish(0);
    EXPECT_FALSE(workers.has_work());
    EXPECT_EQ(workers.outcome(1).error, "cannot be opened");
}

TEST(RecoveryPolicy, BuildingDoesNotCountTowardsATimeout) {
    Workers workers(1, 2);
    workers.assigned();
    workers.start(0, 0, Phase::building);
    EXPECT_FALSE(workers.must_stop_at(100));
    workers.start(0, 0);
    EXPECT_EQ(workers.policy.next_deadline_s(), 103);
    ASSERT_TRUE(workers.must_stop_at(103));
    workers.restart(killed);
    EXPECT_EQ(workers.outcome(0).status, Status::timeout);
}

TEST(RecoveryPolicy, AJobThatRanOutOfTimeAmongOthersGetsItsTimeAlone) {
    Workers workers(3, 10);
    workers.assigned();
    for (const runtime::JobId job : {0, 1, 2}) workers.start(job, job == 2 ? 0 : 1);
    ASSERT_TRUE(workers.must_stop_at(11));
    workers.restart(killed);
    EXPECT_THAT(workers.assigned(), ElementsAre("0gpu0"));
}

TEST(RecoveryPolicy, AJobThatIsAloneByNowIsGivenLongerInsteadOfANewStart) {
    Workers workers(2, 10);
    workers.assigned();
    workers.start(0, 1);
    workers.start(1, 1);
    workers.now = 5;
    workers.finish(1);
    EXPECT_FALSE(workers.must_stop_at(11));
    EXPECT_EQ(workers.policy.next_deadline_s(), 15);
}

TEST(RecoveryPolicy, TimeSpentSuspendedDoesNotCount) {
    Workers workers(1, 10);
    workers.assigned();
    workers.start(0, 0);
    workers.policy.restart_clocks(3600);
    EXPECT_FALSE(workers.must_stop_at(3601));
}

TEST(RecoveryPolicy, ACompilerThatHangsRulesOutItsDeviceAndNotTheJob) {
    Workers workers(1);
    workers.assigned();
    workers.start(0, 1, Phase::building);
    ASSERT_TRUE(workers.must_stop_at(400));
    workers.restart(killed);
    EXPECT_EQ(workers.policy.bad_builds().at(0).device, "gpu0");
    EXPECT_THAT(workers.assigned(), ElementsAre("0"));
}

TEST(RecoveryPolicy, ACompileAtAFirstLaunchStopsTheJobsClock) {
    Workers workers(1, 2);
    workers.assigned();
    workers.start(0, 0);
    workers.now = 1;
    workers.start(0, 0, Phase::compiling);
    EXPECT_FALSE(workers.must_stop_at(101));
    workers.start(0, 0, Phase::compiled);
    EXPECT_EQ(workers.policy.next_deadline_s(), 103);
}

TEST(RecoveryPolicy, AJobThatOverrunsGoesOnInTheBackground) {
    Workers workers(3);
    RecoveryPolicy& policy = workers.policy;
    workers.assigned();
    workers.start(0, 0);
    EXPECT_FALSE(policy.find_stall(1.5));
    const auto stall = policy.find_stall(workers.now = 2);
    ASSERT_TRUE(stall);
    EXPECT_THAT(stall->jobs, ElementsAre(1, 2));
    for (const runtime::JobId job : stall->jobs) policy.take_back(stall->worker, job);
    policy.move_to_background();
    policy.handle(workers.ready);
    EXPECT_THAT(workers.assigned(), ElementsAre("1", "2"));
    EXPECT_EQ(policy.worker_of(0), stall->worker);
    policy.handle(JobEnd{0, {Status::done}}, 60, stall->worker);
    EXPECT_EQ(workers.outcome(0).status, Status::done);
}

TEST(RecoveryPolicy, AJobIsLeftWhereItIsIfItWasPredictedToBeLongOrHoldsUpNobody) {
    Workers predicted(2);
    predicted.assigned();
    predicted.start(0, 0, Phase::running, 100);
    EXPECT_FALSE(predicted.policy.find_stall(999));
    EXPECT_TRUE(predicted.policy.find_stall(1000));

    Workers alone(1);
    alone.assigned();
    alone.start(0, 0);
    EXPECT_FALSE(alone.policy.find_stall(1000));
}

TEST(RecoveryPolicy, JobsThatHangTogetherAreRetriedAloneUnlessMuchWorkWouldBeLostOrOneRunsHostCode) {
    for (const auto [start_s, is_interactive] : {std::pair{0.0, false}, {1000.0, false}, {0.0, true}}) {
        Workers workers(3);
        workers.assigned();
        workers.start(2, 0, Phase::running, 3600);
        workers.now = start_s;
        workers.start(0, 1);
        workers.start(1, 1);
        if (is_interactive) workers.policy.note_interactive(1, workers.policy.current());
        workers.policy.find_stall(start_s + 2);
        const bool is_stopped = workers.must_stop_at(start_s + 2);
        ASSERT_EQ(is_stopped, start_s == 0 && !is_interactive);
        if (!is_stopped) continue;
        workers.restart(killed);
        EXPECT_THAT(workers.assigned(), ElementsAre("0gpu0"));
    }
}

TEST(RecoveryPolicy, WorkersThatAlwaysDieIdleAreGivenUpOn) {
    Workers workers(1000);
    int deaths = 0;
    for (; workers.has_work() && deaths < 100; ++deaths) {
        workers.assigned();
        workers.restart(segfault);
    }
    EXPECT_LE(deaths, 8);
    EXPECT_THAT(workers.outcome(999).error, Mentions("keeps dying", "clinfo"));
}

TEST(RecoveryPolicy, AJobWhosePreparationIsFatalFailsAlone) {
    Workers workers(300);
    for (int turn = 0; workers.has_work() && turn < 1000; ++turn) {
        const auto jobs = workers.assigned();
        if (std::ranges::count(jobs, "200") > 0) {
            workers.restart(killed);
        } else {
            for (const std::string& job : jobs) workers.finish(std::stoul(job));
        }
    }
    for (runtime::JobId job = 0; job < 300; ++job)
        EXPECT_EQ(workers.outcome(job).status, job == 200 ? Status::failed : Status::done);
}

/// Plays a worker that runs up to three jobs at once, and dies of a bad job or at random.
void run_until_death(Workers& workers, std::mt19937& random, const std::set<runtime::JobId>& bad) {
    std::vector<runtime::JobId> queued;
    std::vector<runtime::JobId> running;
    while (workers.has_work()) {
        for (const std::string& job : workers.assigned()) queued.push_back(std::stoul(job));
        for (; !queued.empty() && running.size() < 3; queued.pop_back())
            workers.start(running.emplace_back(queued.back()), random() % 2);
        ASSERT_FALSE(running.empty());
        const runtime::JobId job = running[random() % running.size()];
        if (bad.contains(job) || (running.size() > 1 && random() % 10 == 0)) return workers.restart(segfault);
        workers.finish(job);
        std::erase(running, job);
    }
}

TEST(RecoveryPolicy, WhateverDiesEveryGoodJobIsDoneAndEveryBadOneFails) {
    constexpr runtime::JobId jobs = 20;
    for (unsigned seed = 0; seed < 200; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        std::set<runtime::JobId> bad;
        for (runtime::JobId job = 0; job < jobs; ++job) {
            if (random() % 8 == 0) bad.insert(job);
        }
        Workers workers(jobs);
        for (int worker = 0; workers.has_work() && worker < 200; ++worker) run_until_death(workers, random, bad);
        for (runtime::JobId job = 0; job < jobs; ++job)
            ASSERT_EQ(workers.outcome(job).status, bad.contains(job) ? Status::failed : Status::done) << job;
    }
}

}  // namespace
}  // namespace pdlb::worker
