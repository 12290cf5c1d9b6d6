#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "frontend/run/run_folder.hpp"

namespace pdlb::test {
namespace {

class Faults : public RunFolder {
protected:
    static std::string poke(const std::string& name, const std::string& index, const std::string& shape = "1024") {
        return R"({"name": ")" + name + R"(", "source": "k.cl", "kernel": "poke", "global": 1, "args": ["a", ")" +
               index + R"("], "buffers": {"a": {"type": "int", "shape": )" + shape + R"(, "save": ")" + name +
               R"(.npy"}}})";
    }

    /// Starts a run whose job "first" is done, and whose job "endless" is about to run for ever.
    pid_t start_endless_run(const std::function<void()>& in_child = {}) {
        std::filesystem::remove(folder / "jobs.journal");
        write_jobs(R"({ADD, "name": "first", "buffers": {"a": {"type": "int", "shape": 2}}},
                      {"name": "endless", "after": "first", "source": "k.cl", "kernel": "spin", "global": 1, "args": ["a"],
                       "buffers": {"a": {"type": "int", "values": ["v - 1"]}}})");
        const pid_t process = start({}, in_child);
        EXPECT_TRUE(eventually([&] { return exists("jobs.journal") && !folder.read("jobs.journal").empty(); }));
        return process;
    }
};

TEST_F(Faults, ACrashingAHangingAndAnUncompilableJobEachFailAlone) {
    const RunResult result = run_among_good_jobs(R"(
        {"name": "fatal", "source": "k.cl", "kernel": "crash", "global": 1, "args": ["a"],
         "buffers": {"a": {"type": "int", "shape": 1024, "save": "fatal.npy"}}},
        {"name": "hangs", "source": "k.cl", "kernel": "spin", "global": 1, "args": ["a"], "timeout": 0.2,
         "buffers": {"a": {"type": "int", "shape": 1}}},
        {"name": "broken", "code": "kernel void k() { no_such_name; }", "kernel": "k", "global": 1},
        {ADD, "name": "follower", "buffers": {"a": {"from": "fatal.a"}}})");
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.all_but("done"), "fatal failed, hangs timeout, broken failed, follower skipped");
    EXPECT_THAT(result.error_of("fatal"), Mentions("crashed on cpu"));
    EXPECT_THAT(result.error_of("hangs"), Mentions("200 ms"));
    EXPECT_THAT(result.error_of("follower"), Mentions("needs job 'fatal'"));
    EXPECT_THAT(result.err, Mentions("no_such_name"));
    EXPECT_THAT(result.out, Mentions("fatal", "hangs", "no_such_name", "--resume"));
    EXPECT_EQ(result.job("fatal")["params"]["v"], 1);
    EXPECT_FALSE(exists("fatal.npy"));
}

TEST_F(Faults, AWildWriteFailsItsJobAndNoOtherRunsAgain) {
    const RunResult result = run_among_good_jobs(poke("stray", "2^44"));
    EXPECT_EQ(result.all_but("done"), "stray failed");
    EXPECT_THAT(result.error_of("stray"), Mentions("kernel 'poke'", "argument 'a'", "k.cl:", "index 17592186044416"));
    for (const auto& job : result.report["jobs"]) EXPECT_EQ(job["attempts"], 1);
}

TEST_F(Faults, AWriteOutsideAnImageFailsItsJob) {
    const RunResult result = run_among_good_jobs(R"({"name": "row-{y}", "sweep": {"y": [2, 3]},
        "code": ["kernel void k(write_only image2d_t out, global int* y) {",
                 "    write_imagef(out, (int2)(get_global_id(0), *y), 0.5f); }"],
        "kernel": "k", "global": 2, "args": ["a", "at"],
        "buffers": {"a": {"type": "float", "shape": [3, 2], "report": true}, "at": {"type": "int", "values": ["y"]}}})");
    EXPECT_EQ(result.all_but("done"), "row-3 failed");
    EXPECT_THAT(result.error_of("row-3"), Mentions("the height of image 'out'", "index 3"));
    EXPECT_EQ(result.job("row-2")["values"]["a"], nlohmann::json({{0, 0}, {0, 0}, {0.5, 0.5}}));
}

TEST_F(Faults, AKernelThatCannotBeGuardedRunsInAProcessOfItsOwn) {
    const RunResult result = run_among_good_jobs(R"(
        {"name": "odd-{i}", "sweep": {"i": [0, 1, 2]}, "kernel": "k", "global": 1, "args": ["a", "i % 2 * 2^44"],
         "code": "kernel void k(global int* a, long at) { a[a[1] - 1 + at] += 10; if (0) __asm__(\"\"); }",
         "buffers": {"a": {"from": "maker.a"}}},
        {ADD, "name": "maker", "buffers": {"a": {"type": "int", "shape": 2}}},
        {ADD, "name": "taker", "buffers": {"a": {"from": "odd-2.a", "report": true}}})");
    EXPECT_EQ(result.all_but("done"), "odd-1 failed");
    EXPECT_THAT(result.error_of("odd-1"), Mentions("crashed", "outside a buffer"));
    EXPECT_EQ(result.job("taker")["values"]["a"], nlohmann::json({12, 2}));
    EXPECT_THAT(result.err, Mentions("kernel 'k' runs without guards", "inline assembly"));
    for (const char* name : {"before-0", "before-3", "after-0", "after-3"}) EXPECT_EQ(result.job(name)["attempts"], 1);
}

TEST_F(Faults, AnOverrunByOneElementIsCaughtWhateverTheSize) {
    const RunResult result = run_among_good_jobs(poke("page", "1024") + "," + poke("odd", "5", "5") + "," +
                                                 poke("before", "-1") + "," + poke("last", "4", "5"));
    EXPECT_EQ(result.all_but("done"), "page failed, odd failed, before failed");
}

TEST_F(Faults, PrivateArraysThatOverflowTheStackFailTheirJob) {
    const RunResult result = run_among_good_jobs(R"({"name": "deep", "code": ["kernel void k(global int* a) {",
        "    volatile int big[1 << 26]; for (int i = 0; i < 1 << 26; i += 512) big[i] = i; a[0] = big[a[0]]; }"],
        "buffers": {"a": {"type": "int", "shape": 1}}, "kernel": "k", "global": 1, "args": ["a"]})");
    EXPECT_EQ(result.all_but("done"), "deep failed");
    EXPECT_THAT(result.error_of("deep"), Mentions("stack"));
}

TEST_F(Faults, ACompilerThatCrashesFailsOnlyThatProgramsJobs) {
    const RunResult result = run_among_good_jobs(R"({"name": "fatal-{i}", "sweep": {"i": [0, 1]}, "device": "cpu1",
        "code": "#pragma clang __debug crash\nkernel void k() {}", "kernel": "k", "global": 1})");
    EXPECT_EQ(result.all_but("done"), "fatal-0 failed, fatal-1 failed");
    EXPECT_THAT(result.error_of("fatal-1"), Mentions("on cpu1", "compiler crashed"));
}

TEST_F(Faults, ALaunchThatCannotBeRightIsExplainedWithoutRunning) {
    const RunResult result = run_among_good_jobs(R"(
        {ADD, "name": "huge", "buffers": {"a": {"type": "int", "shape": "2^40", "random": {}}}},
        {ADD, "name": "uneven", "local": 64, "buffers": {"a": {"type": "int", "shape": 1000}}},
        {ADD, "name": "mistyped", "buffers": {"a": {"type": "float", "shape": 4}}},
        {ADD, "name": "fraction", "params": {"v": 0.5}, "buffers": {"a": {"type": "int", "shape": 4}}},
        {ADD, "name": "elsewhere", "device": "gpu9", "buffers": {"a": {"type": "int", "shape": 4}}},
        {"name": "packed", "code": "kernel void k(global uchar3* a) { a[0].z = 1; }", "kernel": "k", "global": 1,
         "args": ["a"], "buffers": {"a": {"type": "uchar", "shape": [4, 3]}}})");
    EXPECT_EQ(result.all_but("done"),
              "huge failed, uneven failed, mistyped failed, fraction failed, elsewhere failed, packed failed");
    EXPECT_THAT(result.error_of("huge"), Mentions("4 TiB", "cpu0", "cpu1"));
    EXPECT_THAT(result.error_of("uneven"), Mentions("roundup(1000, 64)"));
    EXPECT_THAT(result.error_of("mistyped"), Mentions("int", "float"));
    EXPECT_THAT(result.error_of("fraction"), Mentions("0.5"));
    EXPECT_THAT(result.error_of("elsewhere"), Mentions("gpu9"));
    EXPECT_THAT(result.error_of("packed"), Mentions("uchar3", "holds uchar"));
    EXPECT_EQ(result.report["restarts"], 0);
}

TEST_F(Faults, AJobPastALimitOfItsOwnOrOfEveryDeviceFailsAlone) {
    const RunResult result = run_among_good_jobs(R"(
        {ADD, "name": "wide", "local": "2^20", "buffers": {"a": {"type": "int", "shape": "2^20"}}},
        {"name": "long", "source": "k.cl", "buffers": {"a": {"type": "int", "shape": 1}},
         "steps": [{"for": "i", "to": 1e12, "steps": [{"kernel": "add", "global": 1, "args": ["a", 1]}]}]})");
    EXPECT_EQ(result.all_but("done"), "wide failed, long failed");
    EXPECT_THAT(result.error_of("wide"), Mentions("cpu0", "cpu1", "work-items in a group"));
    EXPECT_THAT(result.error_of("long"), Mentions("limit of 10000000"));
    EXPECT_EQ(result.job("long")["attempts"], 0);
}

TEST_F(Faults, ABufferThatDiedWithItsWorkerIsReadBackOrMadeAgain) {
    write_jobs(R"({ADD, "name": "saved", "buffers": {"a": {"type": "int", "values": [1, 2], "save": "a.csv"}}},
        {ADD, "name": "unsaved", "buffers": {"a": {"type": "int", "values": [5, 6]}}},
        {"name": "fatal", "source": "k.cl", "kernel": "crash", "global": 1, "args": ["a"],
         "buffers": {"a": {"from": "saved.a"}, "b": {"from": "unsaved.a"}}})");
    const RunResult result = run();
    EXPECT_EQ(result.all_but("done"), "fatal failed");
    EXPECT_EQ(result.job("saved")["attempts"], 1);
    EXPECT_GT(result.job("unsaved")["attempts"], 1);
}

TEST_F(Faults, AFullDiskFailsTheJobThatHitsItAndLeavesNoPartOfItsFile) {
    write_jobs(
        R"({ADD, "name": "a-{n}", "sweep": {"n": [2, 8388608]}, "buffers": {"a": {"type": "int", "shape": "n", "save": "out/{n}.npy"}}},
                  {ADD, "name": "full", "buffers": {"a": {"type": "int", "shape": 2, "save": "/dev/full"}}})");
    const RunResult result = finish(start({}, [] {
        const rlimit limit{16U << 20U, 16U << 20U};
        setrlimit(RLIMIT_FSIZE, &limit);
    }));
    EXPECT_EQ(result.all_but("done"), "a-8388608 failed, full failed");
    EXPECT_THAT(result.error_of("a-8388608"), Mentions("8388608.npy", "too large"));
    EXPECT_THAT(result.error_of("full"), Mentions("No space left"));
    EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder / "out"), {}), 1);
}

TEST_F(Faults, ASignalStopsTheRunWithAReportAndItCanBeResumed) {
    for (const int signal : {SIGINT, SIGTERM}) {
        const pid_t process = start_endless_run([] { setpgid(0, 0); });
        const pid_t worker = child_of(process);
        kill(-process, signal);  // As a terminal does, to both.
        const RunResult result = finish(process);
        EXPECT_EQ(result.status, 128 + signal);
        EXPECT_EQ(result.all_but("done"), "endless cancelled");
        EXPECT_FALSE(is_running(worker));
    }
    EXPECT_EQ(run({"--resume", "--timeout", "0.01"}).all_but("resumed"), "endless timeout");
}

TEST_F(Faults, NoWorkerOutlivesAClientThatIsKilled) {
    const pid_t process = start_endless_run();
    const pid_t worker = child_of(process);
    ASSERT_GT(worker, 0);
    kill(process, SIGKILL);
    EXPECT_TRUE(eventually([&] { return !is_running(worker); }));
}

TEST_F(Faults, AnEditDuringTheRunDoesNotReachANewWorker) {
    const pid_t process = start_endless_run();
    folder.write("jobs.json", "half an edit");
    folder.write("k.cl", "half an edit");
    // The endless job is killed from outside, as for lack of memory, whenever it has had time to start.
    ASSERT_TRUE(eventually([&] {
        usleep(300'000);
        if (const pid_t worker = child_of(process); worker > 0) kill(worker, SIGKILL);
        return !is_running(process);
    }));
    const RunResult result = finish(process);
    EXPECT_EQ(result.all_but("done"), "endless failed");
    EXPECT_THAT(result.error_of("endless"), Mentions("signal 9"));
}

}  // namespace
}  // namespace pdlb::test
