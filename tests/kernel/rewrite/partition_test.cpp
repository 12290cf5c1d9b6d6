#include "kernel/rewrite/partition.hpp"

#include "common/scratch.hpp"

namespace pdlb::kernel {
namespace {

/// One launch that writes one int for each of 1,000 indices.
class Partitions : public testing::Test {
protected:
    Partitions() {
        job_.split = std::make_shared<Split>(Split{.buffers = {{0, 4, 0}}});
        kernel_.parameters = {{"out", Parameter::Kind::global}};
        kernel_.work_item_functions.emplace();
    }

    Partition partition() {
        job_.steps = {launch_};
        const std::array<const KernelSignature*, 1> kernels{&kernel_};
        return {job_, trace_steps(job_), kernels};
    }
    std::string error() {
        return test::error_from([&] { partition(); });
    }

    Launch launch_{"k", {{1000, 1, 1}, 1}, {}, {}, {BufferArgument{0}}};
    JobSpec job_{.program = std::make_shared<ProgramSource>(), .buffers = {{"out", {}, 4000}}};
    KernelSignature kernel_{.name = "k", .alignment = 64, .sees_group = false, .is_callable = true};
};

TEST_F(Partitions, WrittenSlicesCoverTheBufferAndAreAlignedAsTheKernelAssumes) {
    const Partition parts = partition();
    std::size_t covered = 0;
    for (std::size_t index = 0; index < 7; ++index) {
        const Interval slice = parts.slice(0, parts.part(index, 7));
        EXPECT_EQ(slice.begin, std::exchange(covered, slice.end));
        EXPECT_EQ(slice.begin % 64, 0);
    }
    EXPECT_EQ(covered, 4000);
}

TEST_F(Partitions, AKernelThatCannotBeWrappedHasOnePart) {
    EXPECT_GT(partition().most_parts(), 1);
    kernel_.work_item_functions.reset();
    EXPECT_EQ(partition().most_parts(), 1);
}

TEST_F(Partitions, TooFewSharesAndAnOffsetAreRefused) {
    job_.buffers[0].bytes = 2000;
    EXPECT_THAT(error(), test::Mentions("500 shares", "1000 indices"));
    launch_.offset = {{8, 0, 0}, 1};
    EXPECT_THAT(error(), test::Mentions("cannot have an offset"));
}

}  // namespace
}  // namespace pdlb::kernel
