#include "job/profile.hpp"

#include "common/scratch.hpp"

namespace pdlb::inline job {
namespace {

using namespace test;

JobSpec job_with_steps(HostStep steps) {
    return {.program = std::make_shared<ProgramSource>(),
            .buffers = {{"a", DataType{}, 16}, {.name = "b", .type = DataType{}, .bytes = 16, .readonly = true}},
            .steps = {std::move(steps)}};
}

TEST(Tracer, CountsEveryLaunchAndKeepsAFewEvenlySpread) {
    const JobProfile profile = trace_steps(job_with_steps([](StepRunner& runner) {
        for (std::size_t size = 0; size <= 1000; ++size) runner.launch({"k", {{size, 1, 1}, 1}});
    }));
    EXPECT_EQ(profile.launches, 1000);  // The empty one is skipped.
    const std::vector<Launch>& samples = profile.kernels.at(0).samples;
    ASSERT_EQ(samples.size(), 16);
    for (std::size_t index = 0; index < 16; ++index) EXPECT_EQ(samples[index].global.sizes[0], 1 + 64 * index);
}

TEST(Tracer, RefusesStepsThatLeaveTheirBuffersOrChangeReadOnlyOnes) {
    const auto error_of = [](HostStep steps) { return error_from([&] { trace_steps(job_with_steps(steps)); }); };
    EXPECT_THAT(error_of([](StepRunner& runner) { runner.fill(0, 8, 12, {}); }),
                Mentions("3 elements from position 2 of buffer 'a', which has only 4"));
    EXPECT_THAT(error_of([](StepRunner& runner) { runner.copy(0, 0, 1, 0, 4); }), Mentions("'b', which is read-only"));
    EXPECT_THAT(error_of([](StepRunner& runner) { runner.copy(0, 0, 0, 4, 8); }), Mentions("onto itself"));
}

TEST(Tracer, AnOutputNeedsNoUploadOnlyIfItsFirstUseSurelyOverwritesAllOfIt) {
    const auto is_overwritten = [](Steps steps) {
        const BufferSpec output{.bytes = 16, .contents = Borrowed{.output = true}};
        return trace_steps({.buffers = {output, {.bytes = 16}}, .steps = std::move(steps)}).overwrites_all_of(0);
    };
    const FillStep fill{0, 0, 16};
    const HostStep wait = [](StepRunner& runner) { runner.call({}); };
    EXPECT_TRUE(is_overwritten({fill, wait}));
    EXPECT_FALSE(is_overwritten({wait, fill}));
    EXPECT_FALSE(is_overwritten({FillStep{0, 0, 12}}));
    EXPECT_FALSE(is_overwritten({CopyStep{0, 0, 1, 0, 16}, fill}));
    EXPECT_FALSE(is_overwritten({SwapStep{0, 1}, fill}));
    EXPECT_FALSE(is_overwritten({SwapStep{1, 0}, fill}));
}

TEST(Tracer, SizesThatNoDeviceHoldsDoNotWrapRound) {
    EXPECT_EQ(trace_steps({.buffers = {{.bytes = SIZE_MAX - 1}, {.bytes = 16}}}).memory, SIZE_MAX);
}

}  // namespace
}  // namespace pdlb::inline job
