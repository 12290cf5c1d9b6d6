#include "io/jobfile/job_folder.hpp"
#include "job/profile.hpp"

namespace pdlb::io {
namespace {

using test::Mentions;

class Use : public test::JobFolder {
protected:
    Use() {
        folder.write("lib/k.cl", "// the library's kernel");
        folder.write("lib/lib.json", R"({"params": {"top": 1}, "jobs": [{
            "name": "base", "source": "k.cl", "params": {"n": 2, "m": "n * 2"}, "defines": {"A": 1, "B": 2},
            "buffers": {"a": {"type": "int", "shape": "n", "random": {}, "save": "a.npy"}},
            "steps": [{"for": "i", "to": 3, "steps": [{"kernel": "k", "global": "i + 1"}]}]}]})");
    }
};

TEST_F(Use, EveryShippedWorkloadLoadsAndLaunchesAKernel) {
    ASSERT_GE(shipped_workloads().size(), 20U);
    for (const std::string& name : shipped_workloads()) {
        const std::string picture = R"(, "buffers": {"image": {"fill": 0, "shape": [2, 2]}})";
        const PreparedJob job = job_with(R"("use": ")" + name + '"' + (name.starts_with("image/") ? picture : ""));
        EXPECT_EQ(job.error, "");
        EXPECT_EQ(job.spec.name, name);
        EXPECT_GT(trace_steps(job.spec).launches, 0U) << name;
    }
}

TEST_F(Use, AMatchOfEachIsFoundBesideTheFileThatHasTheEach) {
    folder.write("lib/reader.json", R"([{"buffers": {"a": {"type": "int", "file": "{path}"}}}])");
    folder.write("data/a.txt", "1 2 3");
    folder.write("lib/data/a.txt", "1");
    EXPECT_EQ(job_with(R"("use": "lib/reader.json", "each": "data/*.txt")").inputs.at(0).path, folder / "data/a.txt");
}

TEST_F(Use, ASettingIsFloatingIfWhatItReplacesIs) {
    options.settings = {{"h", "4"}, {"n", "4"}};
    const PreparedJob job = job_with(R"(LAUNCH, "params": {"h": 0.5, "n": 2}, "defines": {"H": "{h}", "N": "{n}"})");
    EXPECT_THAT(job.spec.program->text, Mentions("#define H 4.0\n", "#define N 4\n"));
}

TEST_F(Use, ParamsDefinesAndBuffersMergeByName) {
    const PreparedJob job = job_with(R"("use": "lib/lib.json#base", "params": {"n": 5}, "defines": {"B": 3},
                                      "buffers": {"a": {"report": true}, "b": {"type": "int", "shape": "m"}})");
    EXPECT_EQ(params_of(job), "top=1 n=5 m=10");
    EXPECT_THAT(job.spec.program->text, Mentions("#define A 1", "#define B 3", "the library's kernel"));
    EXPECT_EQ(job.reported->at(0).layout.size(), 5U);
    EXPECT_EQ(job.layouts.at(1).size(), 10U);
    EXPECT_EQ(job.saves.at(0), folder / "a.npy");
}

TEST_F(Use, OtherKeysReplaceAndNullRemoves) {
    const PreparedJob job =
        job_with(R"("use": "lib/lib.json", "kernel": "other", "global": 1, "buffers": {"a": {"save": null}})");
    EXPECT_EQ(trace_steps(job.spec).launches, 1U);
    EXPECT_TRUE(job.saves.empty());
}

TEST_F(Use, NewContentsReplaceTheOldAndMustFitTheShape) {
    folder.write("in.txt", "1 2 3");
    const std::string keys = R"("use": "lib/lib.json#base", "buffers": {"a": {"file": "in.txt"}})";
    EXPECT_THAT(job_with(keys).error, Mentions("in.txt has shape [3]", "shape [2]"));
    EXPECT_EQ(job_with(keys + R"(, "params": {"n": 3})").inputs.at(0).path, folder / "in.txt");
}

TEST_F(Use, AFilesParamsBeatThoseOfAnotherFilesJobButNotOfItsOwn) {
    const auto jobs = load(R"({"params": {"n": 7, "i": 0}, "jobs": [
        {"use": "lib/lib.json#base"}, {LAUNCH, "name": "own", "params": {"n": 8}}, {"use": "#own"}, {"use": "./jobs.json#own"}]})");
    EXPECT_EQ(params_of(jobs.at(0)), "top=1 n=7 m=14 i=0");
    EXPECT_EQ(trace_steps(jobs[0].spec).launches, 3U);
    EXPECT_EQ(params_of(jobs.at(2)), "n=8 i=0");
    EXPECT_EQ(params_of(jobs.at(3)), "n=8 i=0");
}

TEST_F(Use, WhatCannotBeFoundIsRefusedWithTheNearest) {
    EXPECT_THAT(refusal(R"([{"use": "polybench/gem"}])"), Mentions("did you mean \"polybench/gemm\""));
    EXPECT_THAT(refusal(R"([{"use": "lib/lib.json#bass"}])"), Mentions("did you mean 'base'"));
    EXPECT_THAT(refusal(R"([{"use": "none.json#a"}])"), Mentions("jobs.json:1:", "cannot read"));
    EXPECT_THAT(refusal(R"([{"name": "a", "use": "#b"}, {"name": "b", "use": "#a"}])"), Mentions("cycle"));
}

TEST_F(Use, AMisspeltParameterDoesNotSilentlyLeaveTheDefault) {
    EXPECT_THAT(refusal(R"([{"use": "polybench/gemm", "params": {"N": 64}}])"), Mentions("'N'", "did you mean 'n'"));
    EXPECT_THAT(refusal(R"([{"use": "polybench/gemm", "sweep": {"N": [64]}}])"), Mentions("'N'", "did you mean 'n'"));
    EXPECT_EQ(load(R"([{"use": "polybench/gemm", "sweep": {"repeat": [1, 2]}}])").size(), 2U);
}

}  // namespace
}  // namespace pdlb::io
