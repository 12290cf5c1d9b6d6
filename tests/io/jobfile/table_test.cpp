#include "io/jobfile/job_folder.hpp"

namespace pdlb::test {
namespace {

using testing::ElementsAre;

class Tables : public JobFolder {
protected:
    Tables() { folder.write("cases.csv", "\xEF\xBB\xBFtag;n\r\na;1,5\r\n;\r\nb;2\r\n"); }
};

TEST_F(Tables, EachRowIsAJobForEachOfASweepsValues) {
    const auto jobs =
        load(R"([{LAUNCH, "table": "cases.csv", "sweep": {"i": [7, 8]}, "params": {"n": 0, "m": "2 * n"}}])");
    ASSERT_EQ(jobs.size(), 4U);
    EXPECT_EQ(jobs[1].spec.name, "k-1-8");
    EXPECT_EQ(params_of(jobs[1]), "n=1.5 m=3 row=1 tag=a i=8");
    EXPECT_EQ(params_of(jobs[2]), "n=2 m=4 row=2 tag=b i=7");
}

TEST_F(Tables, ASettingBeatsAColumnAndMayNameTheTable) {
    options.settings = {{"n", "2 + 3"}, {"tag", "n"}, {"study", "cases"}};
    EXPECT_THAT(
        names(R"([{LAUNCH, "table": "{study}.csv", "params": {"study": {"text": "none"}}, "name": "{row}{tag}{n}"}])"),
        ElementsAre("1n5", "2n5"));
}

TEST_F(Tables, ABadCellFailsOnlyItsRow) {
    folder.write("cases.csv", "n,row\n1,a\n,b\n12 kg,c\n4,d\n");
    const auto jobs = load(R"([{"table": "cases.csv", "buffers": {"x": {"type": "int", "shape": "n"}}}])");
    EXPECT_EQ(jobs[0].error + jobs[3].error, "");
    EXPECT_THAT(jobs[1].error, Mentions("'n' is empty"));
    EXPECT_THAT(jobs[2].error, Mentions("12 kg"));
    EXPECT_EQ(jobs[3].spec.name, "job-d");
}

TEST_F(Tables, AColumnThatIsMissedNeverSilentlyLeavesADefault) {
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.csv", "params": {"size": 1}}])"), Mentions("no column", "tag, n"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.csv", "name": "{tag}", "params": {"N": 1}}])"),
                Mentions("did you mean 'N'"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.csv", "name": "{size}"}])"),
                Mentions("unknown name", "line 1", "tag, n"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.csv", "sweep": {"n": [1]}}])"), Mentions("'n' is a column"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.csv", "name": "{TAG}"}])"), Mentions("did you mean 'tag'"));
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.xlsx"}])"), Mentions("save it as CSV"));
}

TEST_F(Tables, IdentifiersStayAsTypedAndNumbersStayNumbers) {
    folder.write("cases.csv", "id,n\n2.10,4.0\n2.1,1E1\n7D1,0x10\n");
    const auto jobs = load(R"([{LAUNCH, "table": "cases.csv", "name": "{id}/{n}", "defines": {"N": "{n}"},
                                "buffers": {"x": {"type": "int", "shape": "n", "save": "{id}.npy"}}}])");
    EXPECT_EQ(jobs[0].spec.name + " " + jobs[1].spec.name + " " + jobs[2].spec.name, "2.10/4.0 2.1/1E1 7D1/0x10");
    EXPECT_THAT(jobs[0].saves, ElementsAre(folder / "2.10.npy"));
    EXPECT_EQ(jobs[0].params.at(1).value, io::Value("2.10"));
    EXPECT_THAT(jobs[0].spec.program->text, Mentions("#define N 4.0\n"));
    EXPECT_EQ(jobs[1].layouts[0].size(), 10U);

    options.settings = {{"day", "2024-01-05"}, {"run", "007"}, {"size", "2 * 4"}};
    EXPECT_THAT(names(R"([{"name": "{day} {run} {size}", "buffers": {"x": {"type": "int", "shape": "size"}}}])"),
                ElementsAre("2024-01-05 007 8"));
}

TEST_F(Tables, AFloatingParameterIsAFloatingLiteralUnlessOnlyAnIntegerCompiles) {
    folder.write("cases.csv", "x,n,i\n0.5,32.0,1\n2,64.0,0xE\n");
    const auto jobs = load(R"json([{"table": "cases.csv", "kernel": "k", "global": 1,
        "code": "kernel void k() { float t[2 * N]; t[(int)(1 / A)] = 7 % M + t[X > 1]; /* t[X] */ } // t[X]",
        "sweep": {"a": [0.5, 2.0], "r": {"to": 1.5, "step": 0.5}},
        "params": {"b": "a * 2", "c": "floor(a)", "d": "1e1", "e": 3},
        "defines": {"A": "{a}", "X": "{x}", "N": "{n}", "M": "{n}", "LIST": "{b} {c} {d} {e} {r} {i}",
                    "TOKENS": "float{a} {a}u {a}f {a}.5"}}])json");
    EXPECT_THAT(jobs.back().spec.program->text,
                Mentions("#define A 2.0\n", "#define X 2.0\n", "#define N 64\n", "#define M 64\n",
                         "#define LIST 4.0 2 10.0 3 1.0 14\n", "#define TOKENS float2 2u 2.0f 2.5\n"));
}

TEST_F(Tables, IntegersKeepAllTheirBits) {
    folder.write("cases.csv", "n\n1152921504606846975.0\n");
    const auto jobs = load(R"json([{LAUNCH, "table": "cases.csv", "params": {"a": "floor(n / 1024)", "b": "n % 10",
        "c": 9007199254740993.0, "d": "ceil(log2(n + 2))", "e": "floor(sqrt(n))"}}])json");
    EXPECT_THAT(params_of(jobs[0]), Mentions("a=1125899906842623 b=5 c=9007199254740993 d=61 e=1073741823"));
    EXPECT_THAT(job_with(R"(LAUNCH, "params": {"a": "3^41 % 10"})").error, Mentions("past 2^64"));
    EXPECT_THAT(job_with(R"("buffers": {"a": {"type": "long", "values": [-9223372036854775809]}})").error,
                Mentions("does not fit"));
}

TEST_F(Tables, ABrokenLinkThatEachMatchesIsAJobThatFails) {
    std::filesystem::create_symlink("gone.txt", folder / "a.txt");
    folder.write("b.txt", "1");
    const auto jobs = load(R"([{"each": "*.txt", "buffers": {"x": {"type": "int", "file": "{path}"}}}])");
    ASSERT_EQ(jobs.size(), 2U);
    EXPECT_THAT(jobs[0].error, Mentions("a.txt", "No such file"));
}

TEST_F(Tables, NoReportIsWrittenOverOne) {
    options.other_outputs = {folder / "cases.csv"};
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.csv", "name": "{tag}"}])"), Mentions("written over"));
}

}  // namespace
}  // namespace pdlb::test
