#include <array>

#include "common/arrays.hpp"
#include "frontend/run/run_folder.hpp"
#include "io/formats/npy.hpp"

namespace pdlb::test {
namespace {

using Running = RunFolder;

constexpr const char* one_saving_job =
    R"({ADD, "name": "one", "buffers": {"a": {"type": "int", "values": [1, 2], "save": "a.txt", "report": true}}})";

TEST_F(Running, ALongRunWithNoReportSumsUpAllItsJobs) {
    write_jobs(R"({ADD, "name": "bad", "buffers": {"a": {"type": "int", "values": [1], "expect": {"values": [-1]}}}},
                  {ADD, "name": "early-{i}", "sweep": {"i": {"from": 0, "to": 20000}}, "buffers": {"a": {"type": "int", "shape": [4]}}},
                  {ADD, "name": "tells", "buffers": {"a": {"type": "int", "values": [41], "report": true}}},
                  {ADD, "name": "late-{i}", "sweep": {"i": {"from": 0, "to": 40000}}, "buffers": {"a": {"type": "int", "shape": [4]}}})");
    EXPECT_EQ(folder.shell("pdlb-run jobs.json --set v=1 > first.txt"), 1);
    EXPECT_THAT(folder.read("first.txt"),
                Mentions("60002 jobs: 60001 done, 1 failed", "tells  a       [42]", "bad  failed"));
    EXPECT_EQ(folder.shell("pdlb-run jobs.json --set v=1 --resume > second.txt"), 1);
    EXPECT_THAT(folder.read("second.txt"), Mentions("60002 jobs: 1 failed, 60001 resumed", "tells  a       [42]"));
}

TEST_F(Running, AJobGoesFromFilesToFiles) {
    folder.write("in put é.npy", io::format_npy_header(Scalar::i32, {2, 2}) + text_of_elements<int>({1, 2, 3, 4}));
    write_jobs(
        R"({ADD, "name": "one", "buffers": {"a": {"file": "in put é.npy", "save": "new/a-{v}.npy", "report": true}}})");
    const RunResult result = run({"--set", "v=10", "--out", "out", "--devices", "cpu1", "--policy", "pdlb"});
    EXPECT_EQ(result.status, 0) << result.err;
    EXPECT_EQ(folder.read("out/new/a-10.npy"),
              io::format_npy_header(Scalar::i32, {2, 2}) + text_of_elements<int>({11, 12, 13, 14}));
    EXPECT_THAT(result.out, Mentions("[[11, 12], [13, 14]]", "1 job: 1 done"));
    EXPECT_EQ(result.report["policy"], "pdlb");
    EXPECT_EQ(result.job("one")["device"], "cpu1");
    EXPECT_EQ(result.job("one")["params"]["v"], 10);
    EXPECT_EQ(result.job("one")["end_s"], result.report["makespan_s"]);
    EXPECT_TRUE(exists("out/jobs.journal"));
}

TEST_F(Running, EitherSwitchLeavesAKernelAsItIsWritten) {
    for (const auto& [option, key] : {std::pair{"off", "true"}, std::pair{"on", "false"}}) {
        const ScopedVariable no_history("PDLB_HOME", folder / option);
        write_jobs(R"({ADD, "name": "one", "buffers": {"a": {"type": "int", "shape": "2^20"}}, "tune": )" +
                   std::string(key) + "}");
        const RunResult result = run({"--tune", option});
        ASSERT_EQ(result.status, 0) << result.err;
        const nlohmann::json& kernel = result.job("one").at("timing").at("kernels").at("add");
        EXPECT_EQ(kernel.at("changes"), nlohmann::json::array());
        EXPECT_EQ(kernel.at("speedup"), nullptr);
        EXPECT_EQ(kernel.at("guarded"), false);
    }
}

TEST_F(Running, AWrongCallOrFileRunsNothing) {
    write_jobs(one_saving_job);
    for (const auto& [arguments, message] :
         std::initializer_list<std::pair<Arguments, const char*>>{{{"--policy", "fastest"}, "fastest"},
                                                                  {{"--devices", "gpu7"}, "gpu7"},
                                                                  {{"--memory", "12 apples"}, "2GiB"},
                                                                  {{"--memory", "-1"}, "2GiB"},
                                                                  {{"--timeout", "0"}, "above zero"},
                                                                  {{"--tune", "no"}, "neither on nor off"},
                                                                  {{"--set", "v"}, "n=1024"},
                                                                  {{"--set", "w=1"}, "'v'"},
                                                                  {{"--model", "missing.model"}, "missing.model"},
                                                                  {{"--html", "k.cl/run.html"}, "cannot write"},
                                                                  {{"--html", "x", "--trace", "./x"}, "twice"},
                                                                  {{"--resum"}, "not expected"}}) {
        const RunResult result = run(arguments);
        EXPECT_EQ(result.status, 2) << arguments[0];
        EXPECT_THAT(result.err, Mentions(message));
    }
    write_jobs(one_saving_job + std::string(R"(, {"kernal": "k"})"));
    EXPECT_EQ(run().status, 2);
    EXPECT_FALSE(exists("a.txt") || exists("jobs.journal"));
}

TEST_F(Running, ListsDevicesAndSaysWhatToInstallIfThereAreNone) {
    EXPECT_THAT(run({"--list-devices"}).out, Mentions("cpu0", "cpu1"));
    write_jobs(one_saving_job);
    std::filesystem::create_directory(folder / "no drivers");
    const ScopedVariable drivers("OCL_ICD_VENDORS", folder / "no drivers");
    const RunResult result = run();
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, Mentions("pocl"));
}

TEST_F(Running, ADryRunShowsThePlanAndWritesNothing) {
    write_jobs(one_saving_job + std::string(R"(, {ADD, "name": "two", "buffers": {"a": {"from": "one.a"}}})"));
    const RunResult result = run({"--dry-run"});
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.all_but("planned"), "");
    EXPECT_THAT(result.out, Mentions("time on cpu0", "time on cpu1", "Predicted makespan", "a factor of"));
    EXPECT_GT(result.job("one")["predicted_s"]["cpu1"], 0);
    EXPECT_GE(result.job("two")["start_s"], result.job("one")["end_s"]);
    EXPECT_FALSE(exists("a.txt") || exists("jobs.journal"));
}

TEST_F(Running, ADryRunWarnsOnceOfEachKernelThatItCannotCheck) {
    write_jobs(
        R"({"code": "kernel void fill() {}", "kernel": "fil", "global": [1], "args": [], "sweep": {"i": [1, 2]}, "name": "a{i}"},
                  {"code": "kernel void cut() { int x }", "kernel": "cut", "global": [1], "args": []})");
    const RunResult result = run({"--dry-run"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.err, Mentions("no kernel 'fil': did you mean 'fill'?", "expected ';'"));
    EXPECT_EQ(result.err.find("no kernel"), result.err.rfind("no kernel"));
}

TEST_F(Running, NoJobSeesAnothersArgumentsHoweverManyThereAre) {
    write_jobs(
        R"({ADD, "sweep": {"v": {"to": 1000}}, "buffers": {"a": {"type": "int", "shape": 1, "expect": {"values": ["v"]}}}})");
    const RunResult result = run({"--quiet"});
    EXPECT_EQ(result.report["jobs"].size(), 1000U);
    EXPECT_EQ(result.all_but("done"), "");
    EXPECT_EQ(result.out + result.err, "");
}

TEST_F(Running, EmptyBuffersAndEmptyPoolsAreOrdinary) {
    write_jobs(
        R"({ADD, "name": "none", "buffers": {"a": {"type": "int", "shape": [0], "save": "a.npy", "report": true}}},
                  {ADD, "buffers": {"a": {"from": "none.a", "expect": {"values": []}}}})");
    EXPECT_EQ(run().all_but("done"), "");
    EXPECT_EQ(folder.read("a.npy"), io::format_npy_header(Scalar::i32, {0}));
    write_jobs("");
    EXPECT_EQ(run().status, 0);
}

TEST_F(Running, KernelsMayPrintUseTypedefsStructsAndOddFolders) {
    folder.write("my héaders/real.h", "typedef double real;\ntypedef struct { int times, plus; } Line;\n");
    write_jobs(R"({"name": "odd", "include": ["my héaders"], "code": ["#include <real.h>",
        "kernel void k(global real* a, real v, Line line) {",
        "    a[0] = a[0] * v * line.times + line.plus;",
        "    printf(\"{\\\"unclosed\\\": %d\\n\", line.plus);",
        "}"],
        "buffers": {"a": {"type": "double", "values": [0.25], "expect": {"values": [8.5]}},
                    "line": {"type": "int", "values": [3, 7]}},
        "kernel": "k", "global": 1, "args": ["a", 2, {"bytes": "line"}]})");
    const RunResult result = run();
    EXPECT_EQ(result.all_but("done"), "") << result.err;
    EXPECT_THAT(result.out, Mentions("{\"unclosed\": 7\n"));
    EXPECT_EQ(run({"--resume"}).all_but("resumed"), "");
}

TEST_F(Running, StepsLoopOnWhatTheDeviceHolds) {
    write_jobs(R"({"name": "count", "source": "k.cl",
        "buffers": {"a": {"type": "int", "values": [0, 10]}, "b": {"type": "int", "shape": 2, "report": true}},
        "steps": [{"while": "a[0] < 20", "max": 20, "steps": [{"kernel": "add", "global": 2, "args": ["a", 1]}]},
                  {"fill": "a", "value": "a[1] + 1", "count": 1}, {"swap": ["a", "b"]}]})");
    EXPECT_EQ(run().job("count")["values"].dump(), R"({"b":[31,30]})");
}

TEST_F(Running, APoolLargerThanItsMemoryLimitStillRuns) {
    write_jobs(R"({ADD, "sweep": {"i": {"to": 20}}, "buffers": {"a": {"type": "int", "shape": "2^17"}}},
                  {ADD, "name": "large", "buffers": {"a": {"type": "int", "shape": "2^20"}}})");
    const RunResult result = run({"--memory", "1.5MiB"});
    EXPECT_EQ(result.all_but("done"), "large failed");
    EXPECT_THAT(result.error_of("large"), Mentions("4 MiB", "1.5 MiB"));
}

TEST_F(Running, FailFastStartsNothingAfterAFailure) {
    write_jobs(R"({ADD, "name": "first", "buffers": {"a": {"type": "int", "shape": 2}}},
                  {ADD, "name": "bad", "buffers": {"a": {"file": "missing.npy"}}},
                  {ADD, "name": "late", "after": "first", "buffers": {"a": {"type": "int", "shape": 2}}})");
    const RunResult result = run({"--fail-fast"});
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.job("bad")["status"], "failed");
    EXPECT_EQ(result.job("late")["status"], "cancelled");
}

TEST_F(Running, DamagedCachesAreMadeAgain) {
    const ScopedVariable home("PDLB_HOME", folder / "home");
    write_jobs(one_saving_job);
    ASSERT_EQ(run().status, 0);
    std::vector<std::filesystem::path> files;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / "home")) {
        if (entry.is_regular_file()) files.push_back(entry.path());
    }
    ASSERT_FALSE(files.empty());
    for (const auto& file : files) folder.write(file, "damage" + folder.read(file).substr(0, 300));
    EXPECT_EQ(run().job("one")["values"].dump(), R"({"a":[2,3]})");
}

TEST_F(Running, AHomeOrAJournalThatCannotBeWrittenStopsNothing) {
    const ScopedVariable home("PDLB_HOME", folder / "k.cl/home");
    std::filesystem::create_directory(folder / "jobs.journal");
    write_jobs(one_saving_job);
    const RunResult result = run({"--resume"});
    EXPECT_EQ(result.status, 0);
    EXPECT_THAT(result.err, Mentions("warning", "jobs.journal"));
}

TEST_F(Running, RunsAtOnceShareAHomeAndTakeTurnsAtAJournal) {
    const ScopedVariable home("PDLB_HOME", folder / "home");
    write_jobs(one_saving_job);
    const std::array processes{start({"--resume"}), start({"--resume"}), start({"--out", "other"})};
    std::vector<std::string> endings;
    endings.reserve(processes.size());
    for (const pid_t process : processes) endings.push_back(finish(process).job("one")["status"]);
    EXPECT_THAT(endings, testing::UnorderedElementsAre("done", "resumed", "done"));
    EXPECT_EQ(folder.read("a.txt") + folder.read("other/a.txt"), "2\n3\n2\n3\n");
}

TEST_F(Running, NullIsANullPointer) {
    write_jobs(
        R"({"name": "j", "code": "kernel void k(global int* a, constant int* b) { *a = b ? *b : 5; }", "kernel": "k",
                   "global": 1, "args": ["a", null], "buffers": {"a": {"type": "int", "shape": 1, "report": true}}})");
    EXPECT_EQ(run().job("j")["values"].dump(), R"({"a":[5]})");
}

}  // namespace
}  // namespace pdlb::test
