#include "common/scratch.hpp"
#include "report/progress_meter.hpp"
#include "report/terminal_text.hpp"

namespace pdlb::report {
namespace {

TEST(Progress, TimeLeftFollowsThePredictedWorkAtThePaceSoFar) {
    RunReport report{"auto", false, {{"cpu0"}, {"gpu0"}}, std::vector<JobReport>(11)};
    ProgressMeter meter(report, 100);
    report.jobs[1].name = "second";
    meter.sample({{.job = 1, .device = 1}}, 100);
    EXPECT_EQ(meter.progress(3, 101).left_s, std::nullopt);

    // A job that both devices would share in 1 s has taken 2 s.
    report.jobs[0].outcome = {
        .status = Status::done, .end_s = 2, .predicted = {Estimate{.kernel_s = 2}, Estimate{.kernel_s = 2}}};
    EXPECT_TRUE(meter.note_end(0, 102));
    EXPECT_FALSE(meter.note_end(0, 102));
    meter.sample({{.job = 1, .device = 1}}, 102);
    EXPECT_EQ(meter.progress(std::nullopt, 102).left_s, 20);
    EXPECT_THAT(format_progress_panel(meter.progress(4, 103), 80, false),
                testing::ElementsAre("all   [#.........] 1 of 11 jobs done; 0:03 so far, about 1:19 left",
                                     "cpu0  [..........]   0%  ", "gpu0  [##########] 100%  second"));
    EXPECT_EQ(format_loads(meter.progress(4, 103)), "  cpu0   0%  gpu0 100% second");
}

TEST(Progress, ThePanelFitsAnyWidthAndNamesCannotSteerTheTerminal) {
    const Progress progress{
        .total = 9, .failed = 1, .devices = {{"gpu0", 0.5, {"é\x1b[2J\n\xC2\x9B", "b", std::string(200, 'c')}}}};
    for (std::size_t columns = 1; columns < 130; ++columns) {
        for (const std::string& line : format_progress_panel(progress, columns, false)) {
            EXPECT_LE(letters_in(line), columns);
        }
    }
    EXPECT_EQ(format_progress_panel(progress, 60, false)[1], "gpu0   50%  é?[2J ?, b +1");
}

}  // namespace
}  // namespace pdlb::report
