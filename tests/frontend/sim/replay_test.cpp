#include "frontend/sim/replay.hpp"

#include "common/scratch.hpp"

namespace pdlb::sim {
namespace {

using namespace test;

Trace trace_of(std::string_view text) {
    const Scratch folder;
    return read_trace(folder.write("trace", text));
}

TEST(Replay, GivesEachPolicysMakespanBesideTheLowerBound) {
    const Trace trace = trace_of("name,gpu_s,cpu_s\na,4,1\nb,3,9\nc,2,50\n");
    EXPECT_DOUBLE_EQ(replay(trace, {"gpu-only"}).makespan_s, 9);
    EXPECT_DOUBLE_EQ(replay(trace, {"cpu-only"}).makespan_s, 60);
    const Replay result = replay(trace, {"auto"});
    EXPECT_DOUBLE_EQ(result.makespan_s, 5);
    EXPECT_NEAR(result.lower_bound_s, 4, 0.004);
    EXPECT_DOUBLE_EQ(result.utilization, 0.2);
    EXPECT_THAT(replay_json(result, {}), Mentions("\"makespan_s\": 5.0", "\"lower_bound_s\"", "\"simulated\": true"));
}

TEST(Replay, ReadsATraceAsASpreadsheetSavesIt) {
    const Trace trace =
        trace_of("\xEF\xBB\xBFNight run;;\r\n\r\nName;CPU_s;GPU_s\r\n\"a; b\";0,5;\r\n;;\r\nc;2;1,25\r\n");
    ASSERT_EQ(trace.tasks.size(), 2);
    EXPECT_FALSE(trace.tasks[0].runs_on(1));
    EXPECT_EQ(trace.tasks[0].seconds_on(0), 0.5);
    EXPECT_EQ(trace.tasks[1].seconds_on(1), 1.25);
}

TEST(Replay, NamesWhatIsWrongWithATrace) {
    EXPECT_THAT(error_from([] { trace_of("cpu,gpu\n1,2\n"); }), Mentions("columns cpu_s and gpu_s"));
    EXPECT_THAT(error_from([] { trace_of("cpu_s,gpu_s\n1,2\n1,-2\n"); }), Mentions(":3:", "'-2' is no time"));
    EXPECT_THAT(error_from([] { trace_of("cpu_s,gpu_s\n1,2 ms\n"); }), Mentions(":2:", "not a number"));
    EXPECT_THAT(error_from([] { trace_of(R"({"jobs": []})"); }), Mentions("not a report of pdlb-run"));
}

TEST(Replay, AReportsJobsTakeTheirMeasuredTimeWhereTheyRanAndTheirPredictedTimeElsewhere) {
    const Trace trace = trace_of(R"({"version": 1, "devices": [{"id": "cpu0"}, {"id": "gpu0", "lanes": 4}], "jobs": [
        {"status": "done", "device": "gpu0", "start_s": 1, "end_s": 3, "predicted_s": {"cpu0": 7, "gpu0": 1}},
        {"status": "failed"}]})");
    ASSERT_EQ(trace.tasks.size(), 1);
    EXPECT_EQ(trace.tasks[0].seconds_on(0), 7);
    EXPECT_EQ(trace.tasks[0].seconds_on(1), 2);
    EXPECT_EQ(trace.machine.devices[1].lanes, 4);
}

TEST(Replay, InventedGpusShareTheWorkBySpeed) {
    const Trace trace = with_gpus(trace_of("cpu_s,gpu_s\n1000,1\n"), {1, 1, 2});
    EXPECT_DOUBLE_EQ(replay(trace, {.sample = 40}).makespan_s, 10);
}

TEST(Replay, NoiseFollowsTheSeed) {
    const Trace trace = trace_of("cpu_s,gpu_s\n1,2\n3,2\n5,4\n2,1\n");
    const auto makespan = [&](std::uint64_t seed) {
        return replay(trace, {.noise = 0.8, .seed = seed, .sample = 20, .pools = 3}).makespan_s;
    };
    EXPECT_EQ(makespan(1), makespan(1));
    EXPECT_NE(makespan(1), makespan(2));
}

}  // namespace
}  // namespace pdlb::sim
