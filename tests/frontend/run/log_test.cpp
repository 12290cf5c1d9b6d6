#include "frontend/run/run_folder.hpp"

namespace pdlb::test {
namespace {

class RunLog : public RunFolder {
protected:
    RunResult run_at(const std::string& level, const std::string& more_jobs = "") {
        write_jobs(R"({ADD, "name": "first", "device": "cpu1", "buffers": {"a": {"type": "int", "shape": 2}}},
                      {ADD, "name": "second", "after": "first", "buffers": {"a": {"type": "int", "shape": 2}}})" +
                   more_jobs);
        const ScopedVariable variable("PDLB_LOG", level);
        return run();
    }
};

TEST_F(RunLog, SaysWhatWasPlacedBuiltAndWaitedFor) {
    const RunResult result = run_at("debug");
    EXPECT_EQ(result.all_but("done"), "");
    EXPECT_THAT(result.err, Mentions("schedule: 'first' goes to cpu1", "cpu0 ruled out (not asked for)",
                                     "k.cl is ready for cpu1", "rewrite: ", "wait: 'second' waits for 'first'"));
    EXPECT_THAT(result.err, testing::ContainsRegex("pdlb-run\\[[0-9]+\\] worker: started"));
    EXPECT_THAT(result.err, testing::ContainsRegex("pdlb-worker\\[[0-9]+\\] schedule: "));
    EXPECT_THAT(run_at("").err, testing::Not(Mentions("pdlb-worker[")));
}

TEST_F(RunLog, TellsOfADeathAndOfTheIsolatedRetry) {
    const RunResult result = run_at("info", R"(,
        {"name": "fatal", "source": "k.cl", "kernel": "crash", "global": 1, "args": ["a"],
         "buffers": {"a": {"type": "int", "shape": 1024}}})");
    EXPECT_EQ(result.all_but("done"), "fatal failed");
    EXPECT_THAT(result.err, Mentions("died or was stopped (", "after a death", "'fatal' is retried in isolation"));
    EXPECT_THAT(result.err, testing::Not(Mentions("pdlb: debug")));
}

TEST_F(RunLog, RefusesAWrongLevel) {
    const RunResult result = run_at("loud");
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(result.err, Mentions("PDLB_LOG is 'loud'", "debug, info, warn or off"));
}

}  // namespace
}  // namespace pdlb::test
