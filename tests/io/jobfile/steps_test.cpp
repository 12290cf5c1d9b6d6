#include <cstring>

#include "common/arrays.hpp"
#include "io/jobfile/job_folder.hpp"
#include "job/profile.hpp"
#include "kernel/rewrite/fusion.hpp"

namespace pdlb::io {
namespace {

using test::Mentions;
using testing::ElementsAre;

/// Writes down what is asked of it. Each read gives the next of `countdown`, `countdown - 1`, and so on.
class StepLog final : public StepRunner {
public:
    std::vector<std::string> lines;
    int countdown = 2;

    void launch(const Launch& launch) override {
        std::string line = launch.kernel;
        for (const Extent& extent : {launch.global, launch.local, launch.offset}) {
            if (extent.dimensions > 0)
                line += fmt::format("[{}]", fmt::join(std::span(extent.sizes).first(extent.dimensions), ","));
        }
        for (const Argument& argument : launch.arguments) line += " " + describe(argument);
        lines.push_back(line);
    }
    void fill(BufferIndex buffer, std::size_t offset, std::size_t size, std::span<const std::byte> pattern) override {
        lines.push_back(
            fmt::format("fill {}+{} {} with {}", buffer, offset, size, test::elements_in<int>(pattern).at(0)));
    }
    void copy(BufferIndex from, std::size_t from_offset, BufferIndex to, std::size_t to_offset,
              std::size_t size) override {
        lines.push_back(fmt::format("copy {}+{} to {}+{} {}", from, from_offset, to, to_offset, size));
    }
    void swap(BufferIndex first, BufferIndex second) override {
        lines.push_back(fmt::format("swap {} {}", first, second));
    }
    void read(BufferIndex buffer, std::size_t offset, std::span<std::byte> out) override {
        lines.push_back(fmt::format("read {}+{}", buffer, offset));
        std::memcpy(out.data(), &countdown, sizeof countdown);
        --countdown;
    }
    void write(BufferIndex, std::size_t, std::span<const std::byte>) override { ADD_FAILURE(); }
    void call(const std::function<void(const NativeHandles&)>&) override { ADD_FAILURE(); }
    bool is_tracing() const override { return false; }

private:
    static std::string describe(const Argument& argument) {
        if (const auto* buffer = std::get_if<BufferArgument>(&argument)) return fmt::format("#{}", buffer->buffer);
        if (const auto* local = std::get_if<LocalArgument>(&argument)) return fmt::format("local:{}", local->bytes);
        if (const auto* bytes = std::get_if<BytesArgument>(&argument))
            return fmt::format("bytes:{}", bytes->bytes.size());
        const auto& numbers = std::get<NumberArgument>(argument);
        return fmt::format("{}{}", numbers.type ? numbers.type->name() + ":" : "", fmt::join(numbers.values, ","));
    }
};

class JobSteps : public test::JobFolder {
protected:
    PreparedJob job_of(const std::string& steps) {
        return job_with(R"("code": "", "params": {"n": 4}, "steps": [)" + steps + R"(], "buffers": {
            "a": {"type": "int", "shape": 4}, "b": {"type": "int", "shape": 8}, "f": {"type": "float", "shape": 4}})");
    }
    std::vector<std::string> log_of(const std::string& steps) {
        StepLog log;
        run_steps(job_of(steps).spec.steps, log);
        return log.lines;
    }
    std::string failure_of(const std::string& steps) {
        return test::error_from([&] { log_of(steps); });
    }
};

TEST_F(JobSteps, ALaunchTakesEveryKindOfArgument) {
    EXPECT_THAT(log_of(R"({"kernel": "k{n}", "global": ["n * 2", 6], "local": [2, 3], "offset": [1, 0], "args":
                           ["b", 2.5, "n + 1", [1, "n"], {"uint": 2}, {"float2": [1, 2]}, {"local": "n * 4"}, {"bytes": "a"}]})"),
                ElementsAre("read 0+0", "k4[8,6][2,3][1,0] #1 2.5 5 1,4 uint:2 float2:1,2 local:16 bytes:16"));
}

TEST_F(JobSteps, AStructIsPaddedAsInCAndNeedsTypedFields) {
    const auto launch = [](const std::string& fields) {
        return R"({"kernel": "k", "global": 1, "args": [{"struct": [)" + fields + "]}]}";
    };
    EXPECT_THAT(log_of(launch(R"({"char": 1}, {"float3": "n"}, {"short": 2})")), ElementsAre("k[1] bytes:48"));
    EXPECT_THAT(failure_of(launch("1")), Mentions("jobs.json:1:", R"({"float": 2})"));
    EXPECT_THAT(failure_of(launch(R"({"char": 300})")), Mentions("jobs.json:1:", "300"));
    EXPECT_THAT(failure_of(launch(R"({"int": []})")), Mentions("no value"));
    EXPECT_THAT(failure_of(launch("")), Mentions("this has 0"));
}

TEST_F(JobSteps, LoopsNestCountDownAndMayMakeNoPass) {
    EXPECT_THAT(log_of(R"({"for": "i", "to": 3, "steps": [{"for": "j", "from": "i - 1", "to": -1, "step": -1, "steps": [
                           {"kernel": "k", "global": "2^j", "args": ["i"]}]}]})"),
                ElementsAre("k[1] 1", "k[2] 2", "k[1] 2"));
}

TEST_F(JobSteps, ConditionsReadTheDeviceBeforeEachPass) {
    EXPECT_THAT(log_of(R"({"while": "a[1] != 0", "max": 2, "steps": [{"swap": ["a", "b"]}]})"),
                ElementsAre("read 0+4", "swap 0 1", "read 0+4", "swap 0 1", "read 0+4"));
    EXPECT_THAT(log_of(R"({"for": "i", "to": 1e12, "while": "b[i] > 1", "steps": [{"swap": ["a", "b"]}]})"),
                ElementsAre("read 1+0", "swap 0 1", "read 1+4"));
    EXPECT_THAT(failure_of(R"({"while": "a[1] != 0", "max": 1, "steps": []})"), Mentions("jobs.json:1:", "1 passes"));
}

TEST_F(JobSteps, FillsAndCopiesCountInElements) {
    EXPECT_THAT(log_of(R"({"fill": "b", "value": "n"}, {"fill": "b", "value": 1, "at": 6}, {"copy": "a", "to": "b"},
                          {"copy": "b", "to": "a", "start": 5, "at": 1, "count": 2})"),
                ElementsAre("fill 1+0 32 with 4", "fill 1+24 8 with 1", "copy 0+0 to 1+0 16", "copy 1+20 to 0+4 8"));
}

TEST_F(JobSteps, AStepOutsideItsBufferOrItsTypeFails) {
    EXPECT_THAT(failure_of(R"({"copy": "b", "to": "a"})"), Mentions("8 elements", "'a'", "only 4"));
    EXPECT_THAT(failure_of(R"({"fill": "a", "value": 0, "at": "2^62"})"), Mentions("only 4"));
    EXPECT_THAT(failure_of(R"({"copy": "a", "to": "f"})"), Mentions("int", "float"));
    EXPECT_THAT(failure_of(R"({"kernel": "k", "global": "a[n]"})"), Mentions("a[4]", "past the end"));
    EXPECT_THAT(failure_of(R"({"kernel": "k", "global": "n - 5"})"), Mentions("-1", "whole number"));
    EXPECT_THAT(failure_of(R"({"for": "i", "to": 1e15, "steps": []})"), Mentions("limit of 10000000"));
    EXPECT_THAT(failure_of(R"({"for": "i", "to": 1, "step": 0, "steps": []})"), Mentions("other than zero"));
    EXPECT_THAT(failure_of(R"({"for": "i", "to": 1, "steps": []}, {"fill": "a", "value": "i"})"),
                Mentions("unknown name 'i'"));
}

TEST_F(JobSteps, TracingGuessesAtLoopsOverDataAndLeavesOutStepsThatNeedIt) {
    const JobProfile profile = trace_steps(job_of(R"(
        {"while": "a[0] == 0", "max": 1000, "steps": [{"kernel": "k", "global": 1}]},
        {"while": "a[0] == 0", "max": 2, "steps": [{"kernel": "k", "global": 1}, {"kernel": "k", "global": "1 / a[0]"}]})")
                                               .spec);
    EXPECT_EQ(profile.launches, guessed_passes + 2);
    EXPECT_GT(profile.waits, guessed_passes);
}

TEST_F(JobSteps, AJobWithAStepThatTracingLeavesOutIsNotFused) {
    const JobProfile profile =
        trace_steps(job_of(R"({"kernel": "k", "global": 1}, {"kernel": "k", "global": "a[0]"})").spec);
    EXPECT_EQ(profile.waits, 1);
    EXPECT_EQ(kernel::Fusion::only_launch(profile), nullptr);
}

}  // namespace
}  // namespace pdlb::io
