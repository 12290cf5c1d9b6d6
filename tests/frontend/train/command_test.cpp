#include "common/scratch.hpp"
#include "frontend/train/measurement.hpp"

namespace pdlb::train {
namespace {

using namespace test;

class TrainCommand : public testing::Test {
protected:
    TrainCommand() {
        folder.write("k.cl", R"(
            kernel void add(global float* a, long v) { a[get_global_id(0)] += v; }
            kernel void loop(global float* a, long v) { for (int i = 0; i < v; ++i) a[get_global_id(0)] *= 0.5f; }
            kernel void endless(volatile global float* a, long v) { while (a[0] > 0) {} }
            kernel void fatal(global float* a, long v) { __builtin_trap(); })");
    }

    void write_jobs(const std::string& kernels, const std::string& sizes) const {
        folder.write("jobs.json", R"([{"name": "{k}-{n}", "sweep": {"k": [)" + kernels + R"(], "n": [)" + sizes + R"(]},
            "source": "k.cl", "buffers": {"a": {"type": "float", "shape": ["n"], "fill": 1, "output": true}},
            "kernel": "{k}", "global": ["n"], "local": [64], "args": ["a", 50]}])");
    }
    std::size_t measured() const {
        return std::size_t(std::ranges::count(read_measurements(folder / "times.csv"), true, &Measurement::borrowed));
    }

    const Scratch folder;
    const ScopedVariable home{"PDLB_HOME", folder / "home"};
    const ScopedVariable stand_in{"PDLB_TREAT_AS_GPU", "cpu1"};
    const std::string collect = "pdlb-train collect jobs.json -o times.csv --budget 0";
};

TEST_F(TrainCommand, CollectsResumesSelectsFitsAndEvaluates) {
    write_jobs(R"({"text": "add"}, {"text": "loop"})", "64, 256");
    ASSERT_EQ(folder.shell(collect), 0) << folder.read("err");
    const std::string first = folder.read("times.csv");
    write_jobs(R"({"text": "add"}, {"text": "loop"})", "64, 256, 1024, 4096, 16384");
    ASSERT_EQ(folder.shell(collect), 0) << folder.read("err");
    EXPECT_THAT(folder.read("times.csv"), testing::StartsWith(first));
    EXPECT_EQ(measured(), 2 * 10);

    ASSERT_EQ(folder.shell("cp times.csv again.csv && pdlb-train refresh again.csv jobs.json"), 0);
    EXPECT_EQ(folder.read("again.csv"), folder.read("times.csv"));
    ASSERT_EQ(folder.shell("pdlb-train select times.csv -o heat.svg"), 0) << folder.read("err");
    EXPECT_THAT(folder.read("heat.svg"), Mentions("<svg", "loop_ops"));
    ASSERT_EQ(folder.shell("pdlb-train evaluate times.csv -o plots"), 0) << folder.read("err");
    EXPECT_THAT(folder.read("out"), Mentions("boosting", "in 2 groups", "faster device chosen"));
    EXPECT_THAT(folder.read("plots/left-out.svg"), Mentions("10 jobs"));
    for (const std::string method : {"linear", "boosting", "forest"}) {
        ASSERT_EQ(folder.shell("pdlb-train fit times.csv -o m.model --method " + method), 0) << folder.read("err");
        EXPECT_EQ(folder.shell("pdlb-run jobs.json --dry-run --model m.model"), 0) << folder.read("err");
    }
}

TEST_F(TrainCommand, AJobThatCrashesCostsOnlyItself) {
    write_jobs(R"({"text": "fatal"}, {"text": "add"})", "64");
    EXPECT_EQ(folder.shell(collect), 1);
    EXPECT_THAT(folder.read("err"), Mentions("fatal-64: cpu0 failed: it crashed"));
    EXPECT_EQ(measured(), 2);
}

TEST_F(TrainCommand, AJobThatPassesItsTimeoutCostsOnlyItself) {
    write_jobs(R"({"text": "endless"}, {"text": "add"})", "64");
    EXPECT_EQ(folder.shell(collect + " --devices gpu --timeout 0.1"), 1);
    EXPECT_THAT(folder.read("err"), Mentions("endless-64: gpu0 failed", "more than its timeout of 100 ms"));
    EXPECT_EQ(measured(), 1);
}

// `check` fails unless each run starts from what the other job made, and from its own output's first contents.
TEST_F(TrainCommand, EachRunBorrowsItsFirstContentsAndNothingIsSaved) {
    folder.write("jobs.json", R"([
        {"name": "make", "source": "k.cl", "kernel": "add", "global": [64], "args": ["a", 2],
         "buffers": {"a": {"type": "float", "shape": [64], "fill": 1, "save": "a.npy"}}},
        {"name": "check", "kernel": "k", "global": [1], "args": ["a", "b"],
         "code": "kernel void k(global float* a, global float* b) { b[(long)(a[63] + b[0] - 8) << 38] += 1; }",
         "buffers": {"a": {"from": "make.a"}, "b": {"type": "float", "shape": [2], "fill": 5, "output": true}}}])");
    ASSERT_EQ(folder.shell("pdlb-train collect jobs.json -o times.csv --compilers 2"), 0) << folder.read("err");
    EXPECT_EQ(measured(), 2 * 2);
    const predict::JobData data = read_measurements(folder / "times.csv").back().work.data;
    EXPECT_THAT((std::array{data.borrowed_in, data.borrowed_out, data.borrowed_copied, data.loaded}),
                testing::ElementsAre(256 + 8, 8, 0, 0));
    EXPECT_FALSE(std::filesystem::exists(folder / "a.npy"));
}

TEST_F(TrainCommand, NamesWhatIsWrongWithItsMeasurements) {
    folder.write("times.csv", "job,seconds\na,1\n");
    EXPECT_EQ(folder.shell("pdlb-train fit times.csv -o m.model"), 2);
    EXPECT_THAT(folder.read("err"), Mentions("times.csv", "no column", "pdlb-train collect"));
}

TEST_F(TrainCommand, WritesOverNoneOfItsInputs) {
    write_jobs(R"({"text": "add"})", "64");
    folder.write("predictions.csv", "measurements");
    for (const char* call : {"fit predictions.csv -o ./predictions.csv", "select predictions.csv -o predictions.csv",
                             "evaluate predictions.csv -o .", "collect jobs.json -o k.cl"}) {
        EXPECT_EQ(folder.shell(std::string("pdlb-train ") + call), 2) << call;
        EXPECT_THAT(folder.read("err"), Mentions("would be written over")) << call;
    }
}

TEST_F(TrainCommand, ScoresAModelOnASeparateTestSet) {
    write_jobs(R"({"text": "loop"})", "64, 256, 1024, 4096");
    ASSERT_EQ(folder.shell(collect), 0) << folder.read("err");
    ASSERT_EQ(folder.shell("pdlb-train evaluate --test times.csv -o shipped"), 0) << folder.read("err");
    EXPECT_THAT(folder.read("out"), Mentions("CPU: 4 jobs", "faster device chosen", "coarse", "history"));
    EXPECT_EQ(std::ranges::count(folder.read("shipped/predictions.csv"), '\n'), 1 + 2 * 4);

    ASSERT_EQ(folder.shell("pdlb-train fit times.csv -o own.model --method linear && "
                           "pdlb-train evaluate --test times.csv --model own.model -o own"),
              0)
        << folder.read("err");
    EXPECT_NE(folder.read("own/predictions.csv"), folder.read("shipped/predictions.csv"));

    EXPECT_EQ(folder.shell("pdlb-train evaluate times.csv --test times.csv"), 2);
    EXPECT_THAT(folder.read("err"), Mentions("both the training set and the test set"));
    EXPECT_EQ(folder.shell("pdlb-train evaluate"), 2);
}

TEST_F(TrainCommand, ADryRunSaysWhereEachPredictionCameFrom) {
    write_jobs(R"({"text": "loop"})", "4096");
    const auto plan_after = [&](const std::string& command) {
        EXPECT_EQ(folder.shell(command + " >&2 && pdlb-run jobs.json --devices gpu --dry-run"), 0)
            << folder.read("err");
        return folder.read("out");
    };
    EXPECT_THAT(plan_after("true"), Mentions("(model)"));
    EXPECT_THAT(plan_after("pdlb-train calibrate --devices gpu"), Mentions("(calibrated)"));
    EXPECT_THAT(plan_after("pdlb-run jobs.json --devices gpu"), Mentions("(history)"));
}

}  // namespace
}  // namespace pdlb::train
