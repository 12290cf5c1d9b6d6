#include <set>

#include "frontend/run/run_folder.hpp"

namespace pdlb::test {
namespace {

using Parts = RunFolder;

TEST_F(Parts, ResultsPassBetweenJobsThatSplitAndEqualThoseOfWholeJobs) {
    write_jobs(R"(
        {ADD, "name": "first", "split": {"buffers": ["a"]},
         "buffers": {"a": {"type": "int", "shape": [300001], "random": {"seed": 1, "max": 1000}}}, "local": [1]},
        {"use": "#first", "name": "second", "buffers": {"a": {"from": "first.a", "save": "a.npy"}}})");
    const RunResult whole = run({"--devices", "cpu0", "--out", "whole"});
    ASSERT_EQ(whole.status, 0) << whole.err;
    EXPECT_THAT(whole.job("second")["parts"], testing::IsEmpty());

    for (const Arguments& more : {Arguments{"--dry-run"}, Arguments{}}) {
        Arguments arguments{"--memory", "256K", "--policy", "alternate"};
        arguments.insert(arguments.end(), more.begin(), more.end());
        const RunResult result = run(arguments);
        ASSERT_EQ(result.status, 0) << result.err;
        std::set<std::string> devices;
        std::size_t covered = 0;
        for (const auto& part : result.job("second")["parts"]) {
            EXPECT_EQ(part["first"], covered);
            covered += part["count"].get<std::size_t>();
            devices.insert(part["device"]);
        }
        EXPECT_EQ(covered, 300001);
        EXPECT_EQ(devices.size(), 2);
        EXPECT_EQ(result.job("second")["attempts"], more.empty() ? 1 : 0);
    }
    EXPECT_TRUE(folder.read("a.npy") == folder.read("whole/a.npy"));
}

TEST_F(Parts, OfAJobThatIsNotTunedRunAsWrittenAndItsReportSaysSo) {
    const ScopedVariable no_history("PDLB_HOME", folder / "home");
    write_jobs(R"({ADD, "name": "one", "tune": false, "split": {"buffers": ["a"]},
                   "buffers": {"a": {"type": "int", "shape": "2^22"}}})");
    const RunResult result = run({"--memory", "8M"});
    ASSERT_EQ(result.status, 0) << result.err;
    EXPECT_GT(result.job("one").at("parts").size(), 1);
    const nlohmann::json& kernel = result.job("one").at("timing").at("kernels").at("add");
    EXPECT_GT(kernel.at("launches"), 0);
    EXPECT_EQ(kernel.at("changes"), nlohmann::json::array());
}

TEST_F(Parts, ALongJobSplitsOnlyWhenTheOtherDeviceWouldIdle) {
    const std::string job = R"({"name": "long-{i}", "split": {"buffers": ["a"]},
        "code": "kernel void k(global float* a) { for (int i = 0; i < 9999; ++i) a[get_global_id(0)] *= 1.1f; }",
        "buffers": {"a": {"type": "float", "shape": ["2^20"]}}, "kernel": "k", "global": ["a.size"], "args": ["a"],)";
    const ScopedVariable equal_devices("POCL_DEVICES", "basic basic");
    write_jobs(job + R"("sweep": {"i": [0]}})");
    const RunResult alone = run({"--dry-run"});
    EXPECT_LT(alone.report["makespan_s"], 0.6 * alone.job("long-0")["predicted_s"]["cpu0"].get<double>());
    EXPECT_THAT(run({"--dry-run", "--devices", "cpu0"}).job("long-0")["parts"], testing::IsEmpty());
    write_jobs(job + R"("sweep": {"i": {"to": 20}}})");
    EXPECT_THAT(run({"--dry-run"}).job("long-0")["parts"], testing::IsEmpty());
}

TEST_F(Parts, AJobWithAStepThatReadsItsDataRunsOnlyWhole) {
    write_jobs(R"({"name": "two", "split": {"buffers": ["a"]},
        "code": "kernel void k(global int* a, int add) { a[get_global_id(0)] += add; }",
        "buffers": {"a": {"type": "int", "shape": [65536], "report": true}},
        "steps": [{"kernel": "k", "global": ["a.size"], "args": ["a", 7]},
                  {"kernel": "k", "global": ["a.size"], "args": ["a", "a[0]"]}]})");
    EXPECT_EQ(run({}).job("two")["values"]["a"][65535], 14);
    EXPECT_THAT(run({"--memory", "128K"}).error_of("two"), Mentions("memory limit", "no step that reads its data"));
}

TEST_F(Parts, APartThatCrashesFailsItsJobAlone) {
    const RunResult result = run_among_good_jobs(R"(
        {"name": "fatal", "source": "k.cl", "kernel": "crash", "global": [65536], "local": [64], "args": ["a"],
         "split": {"buffers": ["a"]}, "buffers": {"a": {"type": "int", "shape": [65536]}}})",
                                                 {"--memory", "128K"});
    EXPECT_EQ(result.all_but("done"), "fatal failed");
    EXPECT_THAT(result.error_of("fatal"), Mentions("crashed"));
}

TEST_F(Parts, AReadBeyondTheHaloFailsButOneBesideTheWholeBufferGivesZero) {
    write_jobs(R"({"name": "halo-{h}", "sweep": {"h": [1, 2]}, "kernel": "k", "global": [65536], "args": ["a", "b"],
        "code": "kernel void k(global int* a, global int* b) { int i = get_global_id(0); b[i] = a[i + 2]; }",
        "split": {"buffers": {"a": {"halo": "h"}, "b": {}}},
        "buffers": {"a": {"type": "int", "shape": [65536], "fill": 7},
                    "b": {"type": "int", "shape": [65536], "report": true}}})");
    const RunResult result = run({"--memory", "256K"});
    EXPECT_EQ(result.all_but("done"), "halo-1 failed");
    EXPECT_THAT(result.error_of("halo-1"), Mentions("kernel 'k' reads outside argument 'a'", "halo"));
    EXPECT_EQ(result.job("halo-2")["values"]["b"][65533], 7);
    EXPECT_EQ(result.job("halo-2")["values"]["b"][65534], 0);
    EXPECT_THAT(result.err, Mentions("kernel 'k' reads just past argument 'a'"));
}

}  // namespace
}  // namespace pdlb::test
