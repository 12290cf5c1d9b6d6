#include "io/jobfile/job_folder.hpp"

namespace pdlb::io {
namespace {

using test::Mentions;
using testing::ElementsAre;
using Loading = test::JobFolder;

TEST_F(Loading, AFileReadsAlikeHoweverItWasSaved) {
    const Digest clean = job_with(R"("buffers": {"a": {"type": "int", "shape": [1000]}})").cache_key;
    for (const char* text :
         {"\xEF\xBB\xBF{\r\n\"version\": 1, // ünï\r\n\"jobs\": [{\"buffers\": /* a */ {\"a\": {\"type\": \"int\",\r\n"
          "\"shape\": [1e3]}}}]\r\n}\r\n// end",
          R"({"$schema": "s.json", "jobs": [{"buffers": {"a": {"shape": "1000", "type": "int", "save": null}}}]})"}) {
        EXPECT_EQ(load(text).at(0).cache_key, clean) << text;
    }
}

TEST_F(Loading, AWrongKeyIsPlacedAndTheNearestIsNamed) {
    EXPECT_THAT(refusal("[{\"name\": \"one\", \"timeout\": 1/* \" */,\n  // \"x\"\n  \"bufers\": {}}]"),
                Mentions("jobs.json:3:3: job 'one': ", "\"bufers\"", "did you mean \"buffers\""));
    EXPECT_THAT(refusal(R"([{LAUNCH}, {"buffers": {"a": {"shap": 1}}}])"), Mentions("job 2", "\"shape\""));
    EXPECT_THAT(refusal(R"([{"steps": [{"kernal": "k"}]}])"), Mentions("\"kernel\""));
    EXPECT_THAT(refusal("[{\"name\": \"a\",\n\"name\": \"b\"}]"),
                Mentions("jobs.json:2:1", "repeated", "jobs.json:1:3"));
}

TEST_F(Loading, OnlyTextThatDoesNotStartLikeJsonIsTakenForCommands) {
    for (const char* text : {"./solve 1\n./solve 2\n", "#!/bin/sh\nls", "/bin/true", "true && ls"})
        EXPECT_THAT(refusal(text), Mentions("not valid JSON", "--commands")) << text;
    for (const char* text : {"", " [{LAUNCH},]", "// jobs\n{]"})
        EXPECT_THAT(refusal(text), testing::Not(Mentions("--commands"))) << text;
}

TEST_F(Loading, EachKindOfMistakeNamesItsFix) {
    for (const auto& [text, advice] : std::initializer_list<std::pair<const char*, const char*>>{
             {"", "not valid JSON"},
             {"[{LAUNCH},]", "take out the comma"},
             {"[{'name': 1}]", "double quotes"},
             {R"([{"timeout": NaN}])", "\"nan\""},
             {"[{LAUNCH}] [", "not valid JSON"},
             {"{LAUNCH}", "{\"jobs\": [...]}"},
             {R"({"version": 2, "jobs": [], "new": 1})", "only version 1"},
             {"[3]", "must be a job"},
             {"[{}]", "does nothing"},
             {R"([{"kernel": "k", "global": 1}])", "\"source\""},
             {R"([{LAUNCH, "steps": []}])", "belongs in one of them"},
             {R"([{LAUNCH, "device": "cuda"}])", "--list-devices"},
             {R"([{LAUNCH, "name": "a{n+1}"}])", "{{"},
             {R"([{LAUNCH, "params": {"a b": 1}}])", "letters, digits"},
             {R"([{"buffers": {"a": {"type": "float32", "shape": 1}}}])", "did you mean \"float\""},
             {R"([{"buffers": {"a": {"type": "int"}}}])", "needs \"shape\""},
             {R"([{"buffers": {"a": {"type": "int", "values": [[1], [2, 3]]}}}])", "every row"},
             {R"([{"buffers": {"a": {"file": "a.npy", "fill": 1}}}])", "keep one"},
             {R"([{"params": {"a": 1}, "buffers": {"a": {"file": "a.npy"}}}])", "rename one"},
             {R"([{"params": {"n": "a.size"}, "buffers": {"a": {"type": "int", "shape": "n"}}}])", "n -> a -> n"}}) {
        EXPECT_THAT(refusal(text), Mentions("jobs.json:1:", advice)) << text;
    }
}

TEST_F(Loading, WhatPassesALimitIsRefusedBeforeItIsBuilt) {
    EXPECT_THAT(refusal(std::string(100000, '[')), Mentions("limit of 64"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "sweep": {"i": {"to": 1e18}}}])"), Mentions("limit of 2000000 jobs"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "sweep": {"i": {"to": 1e4}, "j": {"to": 1e4}}}])"), Mentions("limit of 2000000"));
}

TEST_F(Loading, ASweepMakesEveryCombinationWithTheLastAxisFastest) {
    EXPECT_THAT(names(R"([{LAUNCH, "name": "{{{t}}}{n}", "params": {"n": 0, "top": 4},
                          "sweep": {"t": [{"text": "a"}, "top / 8"], "n": {"from": "top", "to": 0, "step": -2}}}])"),
                ElementsAre("{a}4", "{a}2", "{0.5}4", "{0.5}2"));
}

TEST_F(Loading, ADecimalRangeGivesDecimalsAndLeavesOutItsEnd) {
    EXPECT_THAT(names(R"([{LAUNCH, "name": "{x}", "sweep": {"x": {"from": -0.3, "to": 0.4, "step": 0.1}}}])"),
                ElementsAre("-0.3", "-0.2", "-0.1", "0", "0.1", "0.2", "0.3"));
    EXPECT_EQ(load(R"([{LAUNCH, "sweep": {"x": {"to": 1, "step": "1/3"}}}])").size(), 3U);
    EXPECT_THAT(refusal(R"([{LAUNCH, "sweep": {"x": {"from": 3, "to": 3}}}])"), Mentions("no values"));
}

TEST_F(Loading, ASettingBeatsASweepWhichBeatsParams) {
    options.settings = {{"n", "2^3"}, {"tag", "007"}, {"extra", "x{y}"}};
    const auto jobs = load(R"({"params": {"n": 1, "m": 1}, "jobs": [
        {LAUNCH, "params": {"m": "n + k", "k": 0, "tag": {"text": "t"}}, "sweep": {"n": [2, 3], "k": [10]}},
        {LAUNCH, "name": "{extra}"}]})");
    ASSERT_EQ(jobs.size(), 2U);
    EXPECT_EQ(params_of(jobs[0]), "n=8 m=18 k=10 tag=007");
    EXPECT_EQ(params_of(jobs[1]), "n=8 m=1 extra=x{y}");
}

TEST_F(Loading, ASettingThatNoJobHasIsRefused) {
    options.settings = {{"sise", "1"}};
    EXPECT_THAT(refusal(R"([{LAUNCH, "params": {"size": 1}}])"), Mentions("--set sise=1", "did you mean 'size'"));
}

TEST_F(Loading, NamesAreMadeUpAndKeptUnique) {
    EXPECT_THAT(names(R"([{LAUNCH}, {LAUNCH}, {LAUNCH, "name": "k"}, {LAUNCH, "sweep": {"n": [5]}}])"),
                ElementsAre("k#2", "k#3", "k", "k-5"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "name": "a", "sweep": {"n": [1, 2]}}])"), Mentions("'a'", "name-{n}"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "name": "a"}, {LAUNCH, "name": "a"}])"), Mentions("taken by the job at"));
}

TEST_F(Loading, EachMakesAJobOfEveryFileInOrder) {
    for (const char* name : {"in/b.bin", "in/é x/deep/a.bin", "in/a.txt", "in/.hidden.bin"}) folder.write(name, "1234");
    const auto jobs = load(R"([{"each": "in/**/*.bin", "buffers": {"a": {"type": "int", "file": "{path}"}}}])");
    ASSERT_EQ(jobs.size(), 2U);
    EXPECT_EQ(params_of(jobs[0]), "path=in/b.bin stem=b dir=.");
    EXPECT_EQ(params_of(jobs[1]), "path=in/é x/deep/a.bin stem=a dir=é x/deep");
    EXPECT_EQ(jobs[1].spec.buffers.at(0).bytes, 4U);
    EXPECT_THAT(refusal(R"([{LAUNCH, "each": "in/*.npy"}])"), Mentions("no file matches"));
}

TEST_F(Loading, JobsStandBehindThoseThatTheyNeed) {
    const auto jobs = load(R"([{LAUNCH, "name": "part-all", "after": "part-*"},
                               {"name": "taker", "buffers": {"b": {"from": "part-0.5.a"}}},
                               {"name": "part-{x}", "sweep": {"x": [0.5, 1]}, "buffers": {"a": {"type": "int", "shape": 6}}}])");
    EXPECT_EQ(jobs.at(2).spec.name, "part-all");
    const std::vector<JobEntry> entries = read_job_file(folder / "jobs.json").entries;
    EXPECT_THAT(entries[2].needs, ElementsAre(0, 1));
    EXPECT_THAT(entries.at(3).needs, ElementsAre(0));
    EXPECT_EQ(jobs[3].layouts.at(0), (ArrayLayout{{Scalar::i32}, {6}}));
    EXPECT_EQ(std::get<std::shared_ptr<SharedData>>(jobs[3].spec.buffers[0].contents), jobs[0].spec.buffers[0].publish);
}

TEST_F(Loading, CyclesAndUnknownJobsAreRefused) {
    EXPECT_THAT(refusal(R"([{LAUNCH, "name": "a", "after": "b"}, {LAUNCH, "name": "b", "after": ["a"]}])"),
                Mentions("a -> b -> a"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "name": "a", "after": "a"}])"), Mentions("a -> a"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "name": "first"}, {LAUNCH, "after": "frist*"}])"),
                Mentions("did you mean 'first'"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "name": "a"}, {"buffers": {"b": {"from": "a.x"}}}])"), Mentions("no buffer 'x'"));
}

TEST_F(Loading, NoFileIsWrittenTwiceOrWrittenAndRead) {
    const auto saver = [](const std::string& path) {
        return R"({"name": "to )" + path + R"(", "buffers": {"a": {"type": "int", "shape": 1, "save": ")" + path +
               "\"}}}";
    };
    std::filesystem::create_directory_symlink(".", folder / "link");
    for (const char* same : {"./a.npy", "new/../a.npy", "link/a.npy"}) {
        EXPECT_THAT(refusal("[" + saver("a.npy") + "," + saver(same) + "]"),
                    Mentions("so does buffer 'a' of job 'to a.npy'"));
    }
    EXPECT_THAT(refusal(R"([{"buffers": {"a": {"file": "a.npy", "save": "a.npy"}}}])"), Mentions("its own input"));
    EXPECT_THAT(refusal("[" + saver("a.npy") + R"(, {"buffers": {"b": {"file": "a.npy"}}}])"),
                Mentions(R"("from": "to a.npy.a")"));
    EXPECT_EQ(load("[" + saver("/dev/null") + "," + saver("/dev/./null") + "]").size(), 2U);
    options.other_outputs = {folder / "jobs.json"};
    EXPECT_THAT(refusal("[{LAUNCH}]"), Mentions("would be written over"));
}

TEST_F(Loading, WhatIsWrongWithOneJobsFilesOrValuesFailsItAlone) {
    const auto jobs = load(R"([
        {"name": "a", "source": "missing.cl", "kernel": "k", "global": 1, "buffers": {"x": {"type": "int", "shape": 1}}},
        {"name": "{n}", "params": {"n": "d.size"}, "buffers": {"d": {"file": "missing.npy"}}},
        {LAUNCH, "sweep": {"n": [3, 4]}, "require": {"n % 2 == 0": "n must be even, not {n}"}},
        {"buffers": {"y": {"from": "a.x"}}}])");
    EXPECT_THAT(jobs.at(0).error, Mentions("jobs.json:2:", "missing.cl"));
    EXPECT_THAT(jobs.at(1).error, Mentions("jobs.json:3:", "missing.npy"));
    EXPECT_THAT(jobs.at(2).error, Mentions("n must be even, not 3"));
    EXPECT_EQ(jobs.at(3).error, "");
    EXPECT_THAT(jobs.at(4).error, Mentions("starts from cannot run"));
}

TEST_F(Loading, AProgramIsAssembledFromItsPartsAndShared) {
    folder.write("k ö.cl", "#include \"h.h\"\n// from the file");
    folder.write("my headers/h.h", "// from the header");
    const auto jobs = load(R"([{"source": ["k ö.cl"], "code": ["// from", "// the code"], "include": "my headers",
        "defines": {"N": "{n}", "HALF": 2.0, "LIST": "{1, {2}}"}, "options": "-cl-mad-enable",
        "sweep": {"n": [7, 8], "i": [0, 1]}, "kernel": "k", "global": 1}])");
    const ProgramSource& program = *jobs.at(0).spec.program;
    EXPECT_THAT(program.text, Mentions("#define N 7\n", "#define HALF 2.0\n", "#define LIST {1, {2}}\n",
                                       "from the header", "from the file", "// from\n// the code"));
    EXPECT_THAT(program.options, ElementsAre("-cl-mad-enable"));
    EXPECT_EQ(jobs.at(1).spec.program, jobs[0].spec.program);
    EXPECT_NE(jobs.at(2).spec.program->digest, program.digest);
}

TEST_F(Loading, ACacheKeyChangesWithAllThatMattersAndNothingElse) {
    const std::string keys = R"("name": "one", "timeout": 50, "params": {"v": 11, "unused": 12}, "code": "// 13",
        "defines": {"D": 14}, "kernel": "k15", "global": 16, "args": ["v", 17], "buffers": {
        "a": {"type": "int", "shape": 18, "fill": 19, "save": "20.npy"},
        "b": {"type": "int", "values": [21], "expect": {"values": [22], "atol": 23}},
        "c": {"type": "int", "shape": 1, "random": {"seed": 24, "min": 25, "max": 260}}})";
    const Digest cache_key = job_with(keys).cache_key;
    const auto changed = [&](const std::string& part) {
        return job_with(std::string(keys).replace(keys.find(part), part.size(), "99")).cache_key != cache_key;
    };
    for (const char* part : {"one", "50", "12"}) EXPECT_FALSE(changed(part)) << part;
    for (int part = 11; part <= 26; ++part) EXPECT_EQ(changed(std::to_string(part)), part != 12) << part;
}

TEST_F(Loading, AJobIsTunedUnlessItOrTheJobThatItUsesSaysOtherwise) {
    const std::vector<PreparedJob> jobs = load(R"([{LAUNCH}, {LAUNCH, "name": "off", "tune": false}, {"use": "#off"},
        {"use": "#off", "name": "on", "tune": true}, {"use": "#off", "name": "removed", "tune": null}])");
    std::vector<bool> tuned;
    for (const PreparedJob& job : jobs) {
        tuned.push_back(job.spec.tune);
        EXPECT_EQ(job.cache_key, jobs[0].cache_key) << job.spec.name;
    }
    EXPECT_THAT(tuned, ElementsAre(true, false, false, true, true));
    EXPECT_THAT(refusal(R"([{LAUNCH, "tune": "off"}])"), Mentions("jobs.json:1:", "true or false"));
}

}  // namespace
}  // namespace pdlb::io
