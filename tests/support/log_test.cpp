#include "support/log.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "common/scratch.hpp"

namespace pdlb {
namespace {

class Log : public testing::Test {
protected:
    ~Log() override { log_level = LogLevel::warn; }

    /// What a line of each level leaves on stderr.
    static std::string written_at(const std::string& level, const std::string& text = "text") {
        const test::ScopedVariable variable("PDLB_LOG", level);
        configure_log();
        testing::internal::CaptureStderr();
        PDLB_LOG(debug, "build", "first {}", text);
        PDLB_LOG(info, "worker", "second {}", text);
        PDLB_LOG(warn, "pool", "third {}", text);
        return testing::internal::GetCapturedStderr();
    }
};

TEST_F(Log, WritesTheLinesOfItsLevelAndAboveWithTheirProcessAndGroup) {
    const std::string process = fmt::format(" support_test[{}] ", getpid());
    EXPECT_THAT(written_at("debug"),
                test::Mentions("pdlb: debug: ", process + "build: first text\n", "second", "third"));
    EXPECT_THAT(written_at("info"), testing::AllOf(test::Mentions(process + "worker: second text\n", "third"),
                                                   testing::Not(test::Mentions("first"))));
    EXPECT_EQ(written_at("warn"), "pdlb: warning: third text\n");
    EXPECT_EQ(written_at("off"), "");
    EXPECT_EQ(written_at(""), "pdlb: warning: third text\n");
}

TEST_F(Log, NamesTheChoicesForAWrongLevel) {
    EXPECT_EQ(test::error_from([] { written_at("loud\x1b"); }),
              "PDLB_LOG is 'loud?': make it debug, info, warn or off");
}

TEST_F(Log, KeepsUsersTextPrintableAndOnOneLine) {
    EXPECT_THAT(written_at("debug", "\x1b[2J{}%v\nnext"), test::Mentions("first ?[2J{}%v next\n"));
}

TEST_F(Log, EvaluatesNothingForALineThatItDoesNotWrite) {
    int calls = 0;
    const auto count = [&] { return ++calls; };
    PDLB_LOG(debug, "build", "{}", count());
    EXPECT_EQ(calls, 0);
}

[[noreturn]] void log_to_closed_pipe() {
    std::array<int, 2> ends{};
    if (pipe(ends.data()) != 0 || dup2(ends[1], STDERR_FILENO) < 0 || close(ends[0]) != 0) _exit(2);
    std::signal(SIGPIPE, SIG_DFL);
    errno = EDOM;
    PDLB_LOG(warn, "pool", "nobody reads this");
    _exit(errno == EDOM && std::ferror(stderr) == 0 ? 0 : 1);
}

TEST_F(Log, AClosedPipeLeavesNoSignalAndNoError) {
    EXPECT_EXIT(log_to_closed_pipe(), testing::ExitedWithCode(0), "");
}

[[noreturn]] void log_with_file_in_place_of_stderr(const std::filesystem::path& path) {
    if (dup3(open(path.c_str(), O_WRONLY), STDERR_FILENO, O_CLOEXEC) < 0) _exit(2);
    PDLB_LOG(warn, "pool", "this is no data");
    _exit(0);
}

TEST_F(Log, LeavesAloneAFileThatTookTheNumberOfAClosedStderr) {
    const test::Scratch folder;
    EXPECT_EXIT(log_with_file_in_place_of_stderr(folder.write("file", "data")), testing::ExitedWithCode(0), "");
    EXPECT_EQ(folder.read("file"), "data");
}

}  // namespace
}  // namespace pdlb
