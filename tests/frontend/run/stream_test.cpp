#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <sstream>

#include "frontend/run/run_folder.hpp"
#include "support/files.hpp"

namespace pdlb::test {
namespace {

class Stream : public RunFolder {
protected:
    Stream() { job_file = "-"; }

    pid_t open(const Arguments& arguments = {}) {
        std::array<int, 2> ends{};
        EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
        const Descriptor far_end(ends[0]);
        input = Descriptor(ends[1]);
        return start(arguments, [&] { dup2(ends[0], STDIN_FILENO); });
    }
    void send(const std::string& lines) const {
        const std::string text = with_launches(lines);
        EXPECT_EQ(write(input.get(), text.data(), text.size()), std::ssize(text));
    }
    RunResult close(pid_t process) {
        input = Descriptor();
        return finish(process);
    }
    RunResult run_lines(const std::string& lines, const Arguments& arguments = {}) {
        const pid_t process = open(arguments);
        send(lines);
        return close(process);
    }
    void await_results(std::ptrdiff_t count) const {
        ASSERT_TRUE(eventually(
            [&] { return exists("run-1.out") && std::ranges::count(folder.read("run-1.out"), '\n') == count; }));
    }

    /// What stdout says of each line's jobs.
    static std::map<int, std::string> results(const RunResult& result) {
        std::map<int, std::string> all;
        std::istringstream lines(result.out);
        for (std::string line; std::getline(lines, line);) {
            const auto job = nlohmann::json::parse(line);
            all[job.at("line")] +=
                job.at("status").get<std::string>() + (job["values"].empty() ? "" : job["values"].dump());
        }
        return all;
    }

    Descriptor input;
};

using Results = std::map<int, std::string>;

TEST_F(Stream, AnswersALineBeforeTheNextIsWrittenAndReadsItsKernelAfresh) {
    const std::string line = R"({"source": "mine.cl", "kernel": "k", "global": 1, "args": ["a"], )"
                             R"("buffers": {"a": {"type": "int", "shape": [], "report": true}}})";
    const pid_t process = open();
    for (const int number : {1, 2}) {
        folder.write("mine.cl",
                     R"(kernel void k(global int* a) { printf("said\n"); *a = )" + std::to_string(number) + "; }");
        send(line + "\n");
        await_results(number);
    }
    const RunResult result = close(process);
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(results(result), (Results{{1, R"(done{"a":1})"}, {2, R"(done{"a":2})"}}));
    EXPECT_THAT(result.err, Mentions("said\n", "2 jobs: 2 done"));
    EXPECT_EQ(result.job("k@2")["status"], "done");
}

TEST_F(Stream, ABadLineACrashAndAHangEachFailAlone) {
    const std::string buffer = R"("buffers": {"a": {"type": "int", "shape": 1}}})"
                               "\r\n";
    const RunResult result = run_lines(
        "\xEF\xBB\xBF"
        R"({ADD, "name": "good", "sweep": {"v": 1}, )" +
        buffer + "\n// a note\n{\"kernel\": \n" +
        R"({"name": "fatal", "source": "k.cl", "kernel": "crash", "global": 1, "args": ["a"], )" + buffer +
        R"({"source": "k.cl", "kernel": "spin", "global": 1, "args": ["a"], "timeout": 0.1, )" + buffer +
        R"({"after": "fatal", )" + buffer + R"({"name": "good", )" + buffer +
        R"({"buffers": {"b": {"from": "good.a"}}})"
        "\n" +
        R"({ADD, "after": "go*", "sweep": {"v": [1, 2]}, "buffers": {"a": {"type": "int", "shape": 1}}})");
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(results(result), (Results{{1, "done"},
                                        {4, "failed"},
                                        {5, "failed"},
                                        {6, "timeout"},
                                        {7, "skipped"},
                                        {8, "failed"},
                                        {9, "failed"},
                                        {10, "donedone"}}));
    EXPECT_THAT(result.error_of("line 4"), Mentions("stdin:4:", "not valid JSON", "one line"));
    EXPECT_THAT(result.error_of("line 8"), Mentions("earlier line"));
    EXPECT_THAT(result.error_of("line 9"), Mentions("\"save\" it there"));
}

TEST_F(Stream, LinesThatShareAFileKeepTheirOrderAlsoWhenResumed) {
    const std::string saves =
        R"([{ADD, "buffers": {"a": {"from": "NAME.a", "save": "a.npy"}}},)"
        R"( {"name": "NAME", "buffers": {"a": {"type": "int", "values": ["NAME"]}}, "params": {"NAME": )";
    const auto saving = [&](const std::string& name, const char* value) {
        std::string line = saves + value + "}}]\n";
        for (std::size_t at = 0; (at = line.find("NAME")) != std::string::npos;) line.replace(at, 4, name);
        return line;
    };
    const std::string reads = R"({ADD, "buffers": {"a": {"file": "a.npy", "report": true}}})"
                              "\n";
    const std::string lines = saving("p", "10") + reads + saving("q", "20") + reads;
    EXPECT_EQ(results(run_lines(lines, {"--set", "v=1"})),
              (Results{{1, "donedone"}, {2, R"(done{"a":[12]})"}, {3, "donedone"}, {4, R"(done{"a":[22]})"}}));
    const Results again = results(run_lines(lines, {"--set", "v=1", "--resume"}));
    EXPECT_EQ(again.at(2) + again.at(4), R"(resumed{"a":[12]}resumed{"a":[22]})");
}

TEST_F(Stream, ASignalOrFailFastEndsARunWhoseInputIsStillOpen) {
    pid_t process = open();
    send(R"({"name": "first", "buffers": {}})"
         "\n"
         R"({"after": "first", "source": "k.cl", "kernel": "spin", "global": 1, "args": ["a"], )"
         R"("buffers": {"a": {"type": "int", "shape": 1}}})"
         "\n");
    await_results(1);
    kill(process, SIGINT);
    const RunResult result = finish(process);
    EXPECT_EQ(result.status, 128 + SIGINT);
    EXPECT_EQ(results(result), (Results{{1, "done"}, {2, "cancelled"}}));

    process = open({"--fail-fast"});
    send("nonsense\n");
    EXPECT_EQ(finish(process).status, 1);
}

TEST_F(Stream, ADryRunPlansAllTheLinesTogether) {
    const std::string rest = R"(ADD, "buffers": {"a": {"type": "int", "shape": 8}}})"
                             "\n";
    const RunResult result = run_lines(R"({"name": "a", )" + rest + R"({"name": "b", "after": "a", )" + rest,
                                       {"--dry-run", "--set", "v=1", "--set", "w=1"});
    EXPECT_EQ(results(result), (Results{{1, "planned"}, {2, "planned"}}));
    EXPECT_GE(result.job("b")["start_s"], result.job("a")["end_s"]);
    EXPECT_THAT(result.err, Mentions("warning: --set w=1"));
}

}  // namespace
}  // namespace pdlb::test
