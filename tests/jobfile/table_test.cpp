#include "jobfile/job_folder.hpp"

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

TEST_F(Tables, NoReportIsWrittenOverOne) {
    options.other_outputs = {folder / "cases.csv"};
    EXPECT_THAT(refusal(R"([{LAUNCH, "table": "cases.csv", "name": "{tag}"}])"), Mentions("written over"));
}

}  // namespace
}  // namespace pdlb::test
