#include "supervise/referee.hpp"

#include <csignal>
#include <numeric>
#include <random>
#include <set>

#include "support/scratch.hpp"

namespace pdlb::core {
namespace {

using test::Mentions;
using testing::ElementsAre;
using Phase = JobProgress::Phase;

constexpr WorkerExit segfault{SIGSEGV};
constexpr WorkerExit killed{SIGKILL};

/// A referee, and the means to play its workers.
struct Match {
    explicit Match(std::vector<JobEntry> given, SupervisorOptions chosen = {})
        : entries(std::move(given)), options(std::move(chosen)) {
        std::vector<JobIndex> all(entries.size());
        std::iota(all.begin(), all.end(), 0);
        table.submit(all);
        referee.hear(ready);
    }

    /// Each as its number, and the device that it is held to.
    std::vector<std::string> orders() {
        std::vector<std::string> all;
        for (const JobOrder& order : referee.next_batch().value_or(JobBatch{}).orders) {
            all.push_back(std::to_string(order.job) + order.device);
        }
        return all;
    }
    void start(JobIndex job, std::size_t device, Phase phase = Phase::running) {
        referee.hear(JobProgress{job, phase, device, 0, {0, job}, 1}, now);
    }
    void finish(JobIndex job, Outcome outcome = {Status::done}) { referee.hear(JobEnd{job, std::move(outcome)}, now); }
    void restart(WorkerExit exit) {
        referee.worker_ended(exit, now);
        referee.hear(ready);
    }
    const Outcome& outcome(JobIndex job) const { return report.jobs[job].outcome; }

    const WorkerReady ready{{{"cpu0"}, {"gpu0"}}};
    std::vector<JobEntry> entries;
    SupervisorOptions options;
    RunReport report;
    JobTable table{entries, report, [](JobIndex, const JobReport&, const JobRecord*) {}};
    Referee referee{entries, options, table, report};
    double now = 0;
};

TEST(Referee, TriesThoseInFlightAloneWhereTheyWereAndBlamesTheOneThatCrashesAgain) {
    Match match{std::vector<JobEntry>(3)};
    EXPECT_THAT(match.orders(), ElementsAre("0", "1", "2"));
    match.start(0, 0);
    match.start(1, 1);
    match.restart(segfault);
    EXPECT_THAT(match.orders(), ElementsAre("0cpu0"));
    EXPECT_THAT(match.orders(), ElementsAre());
    match.start(0, 0);
    match.restart(segfault);
    EXPECT_THAT(match.outcome(0).error, Mentions("crashed on cpu0", "outside a buffer"));
    EXPECT_THAT(match.orders(), ElementsAre("1gpu0"));
    match.finish(1);
    EXPECT_THAT(match.orders(), ElementsAre("2"));
}

TEST(Referee, ALostDeviceCastsSuspicionOnlyOnItsOwnJobs) {
    Match match{std::vector<JobEntry>(3)};
    const Outcome lost{.status = Status::failed, .error = "code -36", .device = 1, .device_lost = true};
    match.orders();
    match.start(0, 0);
    match.start(1, 1);
    match.finish(2, {.status = Status::failed, .device_lost = true});
    match.finish(1, lost);
    ASSERT_TRUE(match.referee.must_stop_worker(0));
    match.restart(killed);
    EXPECT_THAT(match.orders(), ElementsAre("1gpu0"));
    match.start(1, 1);
    match.finish(1, lost);
    match.restart(killed);
    EXPECT_THAT(match.outcome(1).error, Mentions("gpu0", "code -36"));
    EXPECT_THAT(match.orders(), ElementsAre("0", "2"));
}

TEST(Referee, ADeviceThatNeverOpensFailsOnlyTheJobsThatNeedIt) {
    Match match{std::vector<JobEntry>(2)};
    match.orders();
    match.start(0, 0);
    match.finish(1, {.status = Status::failed, .error = "cannot be opened", .device_lost = true});
    EXPECT_FALSE(match.referee.must_stop_worker(0));
    match.finish(0);
    EXPECT_FALSE(match.referee.has_work());
    EXPECT_EQ(match.outcome(1).error, "cannot be opened");
}

TEST(Referee, BuildingDoesNotCountTowardsATimeout) {
    Match match(std::vector<JobEntry>(1), {.timeout_s = 2});
    match.orders();
    match.start(0, 0, Phase::building);
    EXPECT_FALSE(match.referee.must_stop_worker(match.now = 100));
    match.start(0, 0);
    EXPECT_EQ(match.referee.next_deadline_s(), 103);
    ASSERT_TRUE(match.referee.must_stop_worker(match.now = 103));
    match.restart(killed);
    EXPECT_EQ(match.outcome(0).status, Status::timeout);
}

TEST(Referee, AJobThatRanOutOfTimeInCompanyGetsItsTimeAlone) {
    Match match(std::vector<JobEntry>{{.timeout_s = 10}, {}, {}});
    match.orders();
    for (const JobIndex job : {0, 1, 2}) match.start(job, job == 2 ? 0 : 1);
    ASSERT_TRUE(match.referee.must_stop_worker(match.now = 11));
    match.restart(killed);
    EXPECT_THAT(match.orders(), ElementsAre("0gpu0"));
}

TEST(Referee, AJobWhoseCompanyHasLeftIsGivenLongerInsteadOfANewStart) {
    Match match(std::vector<JobEntry>{{.timeout_s = 10}, {}});
    match.orders();
    match.start(0, 1);
    match.start(1, 1);
    match.now = 5;
    match.finish(1);
    EXPECT_FALSE(match.referee.must_stop_worker(11));
    EXPECT_EQ(match.referee.next_deadline_s(), 15);
}

TEST(Referee, TimeSpentSuspendedDoesNotCount) {
    Match match(std::vector<JobEntry>{{.timeout_s = 10}});
    match.orders();
    match.start(0, 0);
    match.referee.restart_clocks(3600);
    EXPECT_FALSE(match.referee.must_stop_worker(3601));
}

TEST(Referee, ACompilerThatHangsRulesOutItsDeviceAndNotTheJob) {
    Match match{std::vector<JobEntry>(1)};
    match.orders();
    match.start(0, 1, Phase::building);
    ASSERT_TRUE(match.referee.must_stop_worker(match.now = 400));
    match.restart(killed);
    EXPECT_EQ(match.referee.bad_builds().at(0).device, "gpu0");
    EXPECT_THAT(match.orders(), ElementsAre("0"));
}

TEST(Referee, ACompileAtAFirstLaunchStopsTheJobsClock) {
    Match match(std::vector<JobEntry>(1), {.timeout_s = 2});
    match.orders();
    match.start(0, 0);
    match.now = 1;
    match.start(0, 0, Phase::compiling);
    EXPECT_FALSE(match.referee.must_stop_worker(match.now = 101));
    match.start(0, 0, Phase::compiled);
    EXPECT_EQ(match.referee.next_deadline_s(), 103);
}

TEST(Referee, AJobThatOverrunsGoesOnInTheBackgroundWithThoseThatStartFromIt) {
    Match match(std::vector<JobEntry>{
        {.published = {"a"}}, {}, {.needs = {0}, .from = {{0, 0}}}, {.needs = {0}}, {.needs = {1}}});
    match.orders();
    match.start(0, 0);
    EXPECT_FALSE(match.referee.find_stall(1.5));
    const auto stall = match.referee.find_stall(match.now = 2);
    ASSERT_TRUE(stall);
    EXPECT_THAT(stall->jobs, ElementsAre(4, 3, 1));
    match.table.take_back(stall->jobs);
    const WorkerId background = match.referee.move_to_background();
    match.referee.hear(match.ready);
    EXPECT_THAT(match.orders(), ElementsAre("1", "4"));

    JobEnd end{0, {Status::done}};
    end.products = {{}};
    match.referee.hear(end, 60, background);
    EXPECT_THAT(match.orders(), ElementsAre("3"));
    EXPECT_TRUE(match.referee.has_jobs(background));
    match.referee.worker_ended(segfault, 61, background);
    EXPECT_THAT(match.orders(), ElementsAre("0", "2"));
}

TEST(Referee, AJobIsLeftWhereItIsIfItWasPredictedToBeLongOrHoldsUpNobody) {
    Match predicted{std::vector<JobEntry>(2)};
    predicted.orders();
    predicted.referee.hear(JobProgress{.job = 0, .predicted_s = 100}, 0);
    EXPECT_FALSE(predicted.referee.find_stall(999));
    EXPECT_TRUE(predicted.referee.find_stall(1000));

    Match needed(std::vector<JobEntry>{{}, {.needs = {0}}});
    needed.orders();
    needed.start(0, 0);
    EXPECT_FALSE(needed.referee.find_stall(1000));
}

TEST(Referee, JobsThatHangTogetherAreTriedAloneUnlessMuchWorkWouldBeLost) {
    for (const double start_s : {0, 1000}) {
        Match match{std::vector<JobEntry>(3)};
        match.orders();
        match.referee.hear(JobProgress{.job = 2, .predicted_s = 3600}, 0);
        match.now = start_s;
        match.start(0, 1);
        match.start(1, 1);
        match.referee.find_stall(match.now += 2);
        ASSERT_EQ(match.referee.must_stop_worker(match.now), start_s == 0);
        if (start_s != 0) continue;
        match.restart(killed);
        EXPECT_THAT(match.orders(), ElementsAre("0gpu0"));
    }
}

TEST(Referee, WorkersThatAlwaysDieIdleAreGivenUpOn) {
    Match match{std::vector<JobEntry>(1000)};
    int workers = 0;
    for (; match.referee.has_work() && workers < 100; ++workers) {
        match.orders();
        match.restart(segfault);
    }
    EXPECT_LE(workers, 8);
    EXPECT_THAT(match.outcome(999).error, Mentions("keeps dying", "clinfo"));
}

TEST(Referee, AJobWhosePreparationIsFatalFailsAlone) {
    Match match{std::vector<JobEntry>(300)};
    for (int turn = 0; match.referee.has_work() && turn < 1000; ++turn) {
        const auto orders = match.orders();
        if (std::ranges::count(orders, "200") > 0) {
            match.restart(killed);
        } else {
            for (const std::string& order : orders) match.finish(JobIndex(std::stoul(order)));
        }
    }
    for (JobIndex job = 0; job < 300; ++job)
        EXPECT_EQ(match.outcome(job).status, job == 200 ? Status::failed : Status::done);
}

/// A worker that checks its orders, runs up to three jobs at once, and dies of a bad job or at random.
class ChanceWorker {
public:
    ChanceWorker(Match& match, std::mt19937& random, const std::set<JobIndex>& bad)
        : match_(match), random_(random), bad_(bad) {}

    void run() {
        while (match_.referee.has_work()) {
            if (const auto batch = match_.referee.next_batch()) take(*batch);
            ASSERT_TRUE(!queue_.empty() || !running_.empty() || !match_.referee.has_work());
            start_some();
            if (running_.empty()) continue;
            const auto job = std::next(running_.begin(), std::ptrdiff_t(random_() % running_.size()));
            if (bad_.contains(*job) || (running_.size() > 1 && random_() % 10 == 0)) return match_.restart(segfault);
            JobEnd end{*job, {Status::done}};
            if (!match_.entries[*job].published.empty()) end.products = {{.saved_path = *job % 2 == 0 ? "saved" : ""}};
            match_.referee.hear(end, 0);
            done_.insert(*job);
            running_.erase(job);
        }
    }

private:
    void take(const JobBatch& batch) {
        for (const JobOrder& order : batch.orders) {
            for (const JobIndex need : order.entry.needs) EXPECT_TRUE(known_.contains(need));
            for (const auto& [position, product] : order.saved) EXPECT_EQ(product.saved_path, "saved");
            if (!order.entry.from.empty() && order.saved.empty()) {
                EXPECT_TRUE(held_.contains(order.entry.from[0].job));
            }
            EXPECT_TRUE(known_.insert(order.job).second);
            if (!order.entry.published.empty()) held_.insert(order.job);
            queue_.push_back(order);
        }
        for (const JobIndex job : batch.ended) known_.erase(job);
        for (const JobIndex job : batch.released) held_.erase(job);
        if (!match_.table.first_waiting()) {
            EXPECT_THAT(held_, testing::IsEmpty());
        }
    }

    void start_some() {
        std::erase_if(queue_, [&](const JobOrder& order) {
            const auto is_done = [&](JobIndex need) { return done_.contains(need); };
            if (running_.size() == 3 || !std::ranges::all_of(order.entry.needs, is_done)) return false;
            match_.start(order.job, random_() % 2);
            return running_.insert(order.job).second;
        });
    }

    Match& match_;
    std::mt19937& random_;
    const std::set<JobIndex>& bad_;
    std::vector<JobOrder> queue_;
    std::set<JobIndex> known_, held_, running_, done_;
};

TEST(Referee, WhateverDiesEveryGoodJobIsDoneAndEveryBadOneFails) {
    for (unsigned seed = 0; seed < 200; ++seed) {
        SCOPED_TRACE(seed);
        std::mt19937 random(seed);
        std::vector<JobEntry> entries(20);
        std::set<JobIndex> bad;
        std::vector<Status> expected;
        for (JobIndex job = 0; job < entries.size(); ++job) {
            if (random() % 8 == 0) bad.insert(job);
            expected.push_back(bad.contains(job) ? Status::failed : Status::done);
            if (job == 0 || random() % 3 == 0) continue;
            const auto need = JobIndex(random() % job);
            entries[job].needs = {need};
            if (expected[need] != Status::done) expected[job] = Status::skipped;
            if (random() % 4 == 0) continue;
            entries[job].from = {{need, 0}};
            entries[need].published = {"a"};
        }
        Match match(entries);
        for (int worker = 0; match.referee.has_work() && worker < 200; ++worker) ChanceWorker(match, random, bad).run();
        for (JobIndex job = 0; job < entries.size(); ++job) ASSERT_EQ(match.outcome(job).status, expected[job]) << job;
    }
}

}  // namespace
}  // namespace pdlb::core
