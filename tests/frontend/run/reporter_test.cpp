// What a person sees of pdlb-run: the terminal, a starting job file, and a study's table.

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <csignal>
#include <cstdlib>

#include "frontend/run/run_folder.hpp"
#include "io/formats/csv.hpp"
#include "support/files.hpp"

namespace pdlb::test {
namespace {

class Terminal : public RunFolder {
protected:
    /// All that a terminal gets from a run that is stopped once its endless job is on the screen.
    std::string watch_a_run() {
        write_jobs(R"({ADD, "name": "bad", "buffers": {"a": {"file": "missing.npy"}}},
            {"name": "talks", "code": "kernel void k() { printf(\"hello\\n\"); }", "kernel": "k", "global": 1},
            {"name": "endless", "after": "talks", "source": "k.cl", "kernel": "spin", "global": 1, "args": ["a"],
             "buffers": {"a": {"type": "int", "shape": 1}}})");
        const ScopedVariable kind("TERM", "xterm");
        const Descriptor screen(posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC));
        if (!screen || unlockpt(screen.get()) != 0) throw std::runtime_error("cannot open a terminal");
        const File terminal(ptsname(screen.get()), O_RDWR | O_NOCTTY);
        const pid_t process = start({"--out", "my results"}, [&] {
            dup2(terminal.descriptor(), STDOUT_FILENO);
            dup2(terminal.descriptor(), STDERR_FILENO);
        });
        std::string shown;
        const auto shows = [&](const char* text) {
            return eventually([&] {
                std::array<char, 4096> block{};
                shown.append(block.data(),
                             std::size_t(std::max<ssize_t>(0, read(screen.get(), block.data(), block.size()))));
                return shown.find(text) != std::string::npos;
            });
        };
        EXPECT_TRUE(shows("%  endless\r\n")) << shown;
        kill(process, SIGINT);
        EXPECT_TRUE(shows("--out 'my results' jobs.json --resume\r\n")) << shown;
        EXPECT_EQ(finish(process).status, 128 + SIGINT);
        return shown;
    }
};

TEST_F(Terminal, ShowsAPanelThatGivesWayToTheSummary) {
    const ScopedVariable color("NO_COLOR", "");
    const std::string shown = watch_a_run();
    EXPECT_THAT(shown, Mentions("1 of 3 jobs done, 1 failed", "cpu0 ", "cpu1 ", "hello\r\n"));
    const std::string summary = shown.substr(shown.rfind("\x1b[3A\x1b[J"));
    EXPECT_THAT(summary, Mentions("missing.npy", "\x1b[31m1 failed"));
    EXPECT_THAT(summary, testing::Not(Mentions("so far")));
}

TEST_F(Terminal, HasNoColorsIfAskedAndNoControlsInAPipe) {
    const ScopedVariable color("NO_COLOR", "1");
    EXPECT_THAT(watch_a_run(), testing::Not(Mentions("\x1b[0m")));
    const ScopedVariable wanted("NO_COLOR", "");
    const RunResult piped = run({"--timeout", "0.01"});
    EXPECT_THAT(piped.out + piped.err, testing::AllOf(Mentions("1 timeout"), testing::Not(Mentions("\x1b"))));
}

using Study = RunFolder;

TEST_F(Study, TheExamplesTableAgreesWithBlackAndScholes) {
    job_file = PDLB_SOURCE_DIR "/examples/study/jobs.json";
    const RunResult result = run(
        {"--out", ".", "--set", "paths=2^14", "--report", "prices.CSV", "--html", "run.html", "--trace", "trace.json"});
    ASSERT_EQ(result.status, 0) << result.err;
    const io::CsvTable table = io::read_csv_table(folder / "prices.CSV");
    ASSERT_EQ(table.rows.size(), 24U);
    for (const io::CsvRow& row : table.rows) {
        const auto cell = [&](const char* name) {
            return std::stod(
                row.cells.at(std::size_t(std::ranges::find(table.header.cells, name) - table.header.cells.begin())));
        };
        const auto below = [](double x) { return std::erfc(-x / std::sqrt(2.0)) / 2; };
        const double spread = cell("volatility") * std::sqrt(cell("years"));
        const double strike = cell("strike") * std::exp(-cell("rate") * cell("years"));
        const double upper = std::log(cell("spot") / strike) / spread + spread / 2;
        EXPECT_NEAR(cell("european"), cell("spot") * below(upper) - strike * below(upper - spread),
                    4 * cell("european_error"));
        EXPECT_LT(cell("european_error"), cell("european") / 20);
        EXPECT_LT(cell("asian"), cell("european"));
    }
    EXPECT_THAT(folder.read("run.html"), Mentions("calm, short, 52 fixings"));
    EXPECT_GT(nlohmann::json::parse(folder.read("trace.json"))["traceEvents"].size(), 48U);
}

}  // namespace
}  // namespace pdlb::test
