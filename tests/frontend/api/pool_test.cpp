#include <atomic>
#include <csignal>
#include <thread>

#include "frontend/api/fixture.hpp"

namespace pdlb::test {
namespace {

TEST(Pool, LeavesTheCallersSignalHandlersAsTheyWere) {
    // Drivers install theirs once in a process, so this needs a fresh one.
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto count_changed_handlers = [] {
        std::array<struct sigaction, 32> before{};
        for (int number = 1; number < 32; ++number) sigaction(number, nullptr, &before.at(number));
        stack_t stack_before{};
        sigaltstack(nullptr, &stack_before);
        std::vector<float> values(4);
        Pool().submit(adding(values, 1)).get();
        stack_t stack_after{};
        sigaltstack(nullptr, &stack_after);
        int changed = stack_after.ss_sp != stack_before.ss_sp ? 1 : 0;
        for (int number = 1; number < 32; ++number) {
            struct sigaction after {};
            sigaction(number, nullptr, &after);
            changed += after.sa_handler != before.at(number).sa_handler ? 1 : 0;
        }
        return changed;
    };
    EXPECT_EXIT(_exit(count_changed_handlers()), testing::ExitedWithCode(0), "");
}

TEST(Pool, AnIdleDeviceStealsFromABusyOnesDeque) {
    Pool pool({.policy = "pdlb", .learn = false});
    ASSERT_EQ(pool.devices().size(), 2);
    std::vector<float> values(1 << 20);
    const JobResult probe = pool.submit(adding(values, 0)).get();
    const bool first_is_faster = probe.predicted_s.at("cpu0") <= probe.predicted_s.at("cpu1");

    Gate gate;
    const JobHandle blocker = gate.close_on(pool, first_is_faster ? "cpu0" : "cpu1");
    const JobResult result = pool.submit(adding(values, 1)).wait();
    gate.open();
    EXPECT_EQ(result.device, first_is_faster ? "cpu1" : "cpu0");
    EXPECT_TRUE(result.stolen);
    EXPECT_EQ(std::ranges::count(values, 1), values.size());
}

TEST(Pool, AutoTakesOverFromADeviceWhoseJobOutlastsItsEstimate) {
    Pool pool;
    std::vector<float> values(1 << 16);
    for (const char* busy : {"cpu0", "cpu1"}) {
        Gate gate;
        const JobHandle blocker = gate.close_on(pool, busy);
        EXPECT_NE(pool.submit(adding(values, 1)).wait().device, busy);
        gate.open();
    }
    EXPECT_EQ(values.back(), 2);
}

TEST(Pool, TakesJobsFromManyThreadsAndNoneSeesAnothersArguments) {
    const ScopedVariable stand_in("PDLB_TREAT_AS_GPU", "cpu1");
    Pool pool({.policy = "fcfs", .max_unfinished = 50});
    std::vector<std::vector<float>> data(800, std::vector<float>(16));
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (std::size_t first = 0; first < 4; ++first) {
        threads.emplace_back([&, first] {
            for (std::size_t job = first; job < data.size(); job += 4)
                pool.submit(adding(data[job], float(job))).detach();
        });
    }
    threads.clear();
    pool.wait_all();
    for (std::size_t job = 0; job < data.size(); ++job) ASSERT_THAT(data[job], testing::Each(job));
}

TEST(Pool, CancelsOnlyWhatHasNotStartedAndSkipsWhatFollowsIt) {
    Pool pool({.devices = {"cpu0"}});
    std::vector<float> values(1);
    std::vector<float> others(1);
    Gate gate;
    const JobHandle running = gate.close_on(pool, "cpu0");
    const JobHandle queued = pool.submit(std::move(adding(values, 1).name("first")));
    const JobHandle follower = pool.submit(std::move(adding(values, 10).after(queued)));
    const JobHandle other = pool.submit(adding(others, 100));
    EXPECT_FALSE(running.cancel());
    EXPECT_TRUE(queued.cancel());
    EXPECT_FALSE(other.ready());
    EXPECT_FALSE(other.wait_for(std::chrono::milliseconds(1)));
    gate.open();

    EXPECT_EQ(queued.wait().status, Status::cancelled);
    EXPECT_THAT(error_from([&] { follower.get(); }), Mentions("skipped", "needs job 'first', which was cancelled"));
    EXPECT_TRUE(other.wait_for(std::chrono::hours::max()));
    EXPECT_EQ(values[0], 0);
    EXPECT_EQ(others[0], 100);
}

TEST(Pool, AJobThatDoesNotCompileFailsAloneWithTheCompilersText) {
    Pool pool;
    std::vector<float> values(1);
    Job bad(Program::from_source("kernel void k() {\n undeclared = 1; }"));
    const JobHandle failing = pool.submit(std::move(bad.launch("k", {1})));
    pool.submit(adding(values, 1)).get();
    try {
        failing.get();
        ADD_FAILURE() << "no JobError";
    } catch (const JobError& error) {
        EXPECT_EQ(error.result().status, Status::failed);
        EXPECT_THAT(error.what(), Mentions("cpu0", "cpu1", "source:2:", "undeclared identifier"));
    }
    EXPECT_EQ(values[0], 1);
}

TEST(Pool, CallbacksMaySubmitPastTheBoundAndTheDestructorWaitsForAll) {
    std::vector<float> values(1);
    std::function<void(const JobResult&)> add_again;
    JobHandle outliving;
    {
        Pool pool({.max_unfinished = 1});
        add_again = [&](const JobResult&) {
            if (values[0] == 20) return;
            JobHandle next = pool.submit(adding(values, 1));
            next.on_completion(add_again);
            next.detach();
        };
        outliving = pool.submit(adding(values, 1));
        outliving.on_completion(add_again);
    }
    EXPECT_EQ(values[0], 20);
    EXPECT_EQ(outliving.get().status, Status::done);
    EXPECT_FALSE(outliving.cancel());
}

TEST(Pool, ADetachedJobOwnsItsDataUntilItsCallbacksHaveRun) {
    Pool pool;
    auto token = std::make_shared<int>();
    const std::weak_ptr<int> watched = token;
    Gate gate;
    const JobHandle blocker = gate.close_on(pool, "cpu0");
    Job job(kernels());
    job.own(std::move(token));
    std::vector<float>& values = job.own(std::vector<float>(4, 1));
    JobHandle handle = pool.submit(std::move(job.after(blocker).launch("add", {4}, inout(values), 2)));
    float seen = 0;
    handle.on_completion([&](const JobResult&) { seen = values[3]; });
    handle.detach();
    EXPECT_FALSE(handle.valid());
    EXPECT_FALSE(watched.expired());
    gate.open();
    pool.wait_all();
    EXPECT_EQ(seen, 3);
    EXPECT_TRUE(watched.expired());
}

TEST(Pool, DroppingAHandleWaitsForItsJob) {
    Pool pool;
    std::vector<float> values(1 << 20);
    static_cast<void>(pool.submit(adding(values, 1)));
    EXPECT_EQ(values.back(), 1);
}

TEST(Pool, RunsOnACoarserPredictionWithOneWarningWhenTheAnalyserIsMissing) {
    const Scratch home;
    const ScopedVariable empty_home("PDLB_HOME", home.path());
    const ScopedVariable no_helper("PDLB_FEATURES", home / "absent");
    std::atomic<int> warnings = 0;
    Pool pool({.on_warning = [&](const std::string& text) { warnings += text.find("coarser") != text.npos ? 1 : 0; }});
    std::vector<float> values(4);
    for (int turn = 0; turn < 3; ++turn) pool.submit(adding(values, 2)).get();
    EXPECT_THAT(values, testing::Each(6));
    EXPECT_EQ(warnings, 1);
}

TEST(Pool, RunsAJobFileWithSettingsAndGivesItsReportedValues) {
    const Scratch folder;
    const auto file = folder.write("jobs.json", R"({"params": {"v": 1}, "jobs": [
        {"name": "add", "code": "kernel void add(global float* a, float v) { a[get_global_id(0)] += v; }",
         "buffers": {"a": {"type": "float", "values": [1, 2], "report": true, "save": "a.npy"}},
         "kernel": "add", "global": [2], "args": ["a", "v"]}]})");
    Pool pool;
    const std::vector<JobHandle> handles = pool.submit_file(file, {.set = {{"v", "5"}}, .out = folder / "out"});
    EXPECT_THAT(handles.at(0).get().values.at("a").as<float>(), testing::ElementsAre(6, 7));
    EXPECT_THAT(handles[0].get().values.at("a").shape(), testing::ElementsAre(2));
    EXPECT_THROW(handles[0].get().values.at("a").as<int>(), InputError);
    EXPECT_EQ(handles[0].name(), "add");
    EXPECT_TRUE(exists(folder / "out/a.npy"));
    EXPECT_THROW(static_cast<void>(pool.submit_file(folder.write("bad.json", "{\"job\": []}"))), InputError);
}

TEST(Pool, APinnedArrayOutlivesItsPool) {
    const ScopedVariable stand_in("PDLB_TREAT_AS_GPU", "cpu1");
    Pinned<int> numbers = Pool().pinned<int>(1000);
    numbers[999] = 7;
    EXPECT_EQ(std::accumulate(numbers.begin(), numbers.end(), 0), 7);
}

TEST(Pool, RunsJobsWithTuningOff) {
    for (const bool isolated : {false, true}) {
        std::vector<float> values(64);
        Pool({.isolated = isolated, .tune = false}).submit(adding(values, 2)).get();
        EXPECT_THAT(values, testing::Each(2));
    }
}

TEST(Pool, NamesTheChoicesForAWrongOption) {
    EXPECT_THAT(error_from([] { Pool({.policy = "fcf"}); }), Mentions("did you mean 'fcfs'"));
    EXPECT_THAT(error_from([] { Pool({.policy = "gpu-only", .learn = false}); }), Mentions("needs a gpu"));
    EXPECT_THAT(error_from([] { Pool({.devices = {"gpu7"}}); }), Mentions("gpu7", "cpu0, cpu1"));
}

}  // namespace
}  // namespace pdlb::test
