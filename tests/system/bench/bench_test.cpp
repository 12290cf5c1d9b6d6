#include <nlohmann/json.hpp>

#include "common/scratch.hpp"

namespace pdlb::test {
namespace {

class Bench : public testing::Test {
protected:
    void write_pool(const std::string& body) const {
        folder.write("pool.json", R"([{"sweep": {"n": [256, 1024, 4096]},
            "code": "kernel void k(global float* a) { )" +
                                      body + R"( }",
            "buffers": {"a": {"type": "float", "shape": ["n"], "random": {"seed": 1}, "output": true}},
            "kernel": "k", "global": ["n"], "local": [64], "args": ["a"]}])");
    }

    const Scratch folder;
    const ScopedVariable stand_in{"PDLB_TREAT_AS_GPU", "cpu1"};
    const ScopedVariable starpu_stand_in{"STARPU_OPENCL_ON_CPUS", "1"};
};

TEST_F(Bench, EveryContenderRunsTheWholePool) {
    write_pool("a[get_global_id(0)] += 1;");
    ASSERT_EQ(folder.shell("pdlb-bench --pool pool.json --repeats 3 --no-history --json b.json --svg b.svg"), 0)
        << folder.read("err");
    const auto figures = nlohmann::json::parse(folder.read("b.json"));
    for (const char* name : {"auto", "plain-loop", "paper", "pdlb", "fcfs", "cpu-only", "gpu-only", "alternate"}) {
        EXPECT_GT(figures.at("contenders").at(name).at("median_s"), 0) << name;
        EXPECT_EQ(figures.at("contenders").at(name).at("jobs").size(), 3) << name;
    }
    EXPECT_THAT(folder.read("out"), Mentions("makespan", "utilization", "floor"));
    EXPECT_THAT(folder.read("b.svg"), Mentions("<svg", "plain-loop"));
}

TEST_F(Bench, SaysHowToGiveStarpuADevice) {
    if (!PDLB_HAS_STARPU) GTEST_SKIP() << "built without StarPU";
    write_pool("a[get_global_id(0)] += 1;");
    EXPECT_EQ(folder.shell("STARPU_NOPENCL=0 pdlb-bench --pool pool.json --contenders starpu"), 1);
    EXPECT_THAT(folder.read("err"), Mentions("finds no GPU", "STARPU_OPENCL_ON_CPUS=1"));
}

TEST_F(Bench, RefusesToCompareContendersWhoseResultsDiffer) {
    write_pool("a[get_global_id(0)] = (size_t)a / 16 % 100003;");  // Each contender's buffer lies elsewhere.
    EXPECT_EQ(folder.shell("pdlb-bench --pool pool.json --contenders cpu-only,plain-loop"), 1);
    EXPECT_THAT(folder.read("err"), Mentions("buffer 'a'", "differs"));
}

TEST_F(Bench, RunsThePoliciesWithTuningOffAndSaysSo) {
    write_pool("a[get_global_id(0)] += 1;");
    ASSERT_EQ(folder.shell("pdlb-bench --pool pool.json --contenders auto --repeats 1 --no-floor --tune off"), 0)
        << folder.read("err");
    EXPECT_THAT(folder.read("out"), Mentions("auto: not tuned"));
}

}  // namespace
}  // namespace pdlb::test
