#include "frontend/api/fixture.hpp"

namespace pdlb::test {
namespace {

const Program& splitting_kernels() {
    static const Program program = Program::from_source(R"(
        typedef float weight;
        kernel void smooth(global const float* in, global float* out, constant float* taps, weight w, int rows) {
            const int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0);
            if (y >= rows) return;
            float sum = 0;
            for (int k = -2; k <= 2; ++k) sum += taps[k + 2] * in[clamp(y + k, 0, rows - 1) * width + x];
            out[y * width + x] += w * sum;
        }
        kernel void tiled(global float* out) {
            local float tile[16];
            tile[get_local_id(0)] = get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = tile[15 - get_local_id(0)];
        }
        kernel void ids(global float4* out, local float* mirror) {
            mirror[get_local_id(0)] = get_global_id(0);
            barrier(CLK_LOCAL_MEM_FENCE);
            out[get_global_id(0)] = (float4)(mirror[15 - get_local_id(0)], get_group_id(0),
                                             get_num_groups(0) + get_global_offset(0), get_global_size(0));
        })");
    return program;
}

/// The jobs are larger than the memory limit, so they can run only in parts.
class Splitting : public testing::Test {
protected:
    static constexpr int width = 35;
    static constexpr int rows = 1001;

    Job smoothing() {
        Job job(splitting_kernels());
        job.launch("smooth", Range{width, 1004}.local(1, 4), in(input_), inout(output_), in(taps_), 2, rows);
        return job;
    }
    std::string error_of(Job job) { return pool_.submit(std::move(job)).wait().error; }

    const ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", "cpu1"};
    const std::vector<float> input_ = ramp(width * rows);
    const std::vector<float> taps_{1, 2, 4, 2, 1};
    std::vector<float> output_ = std::vector<float>(width * rows, 7);
    Pool pool_{{.policy = "alternate", .memory_bytes = 100'000}};
};

TEST_F(Splitting, AStencilInPartsGivesTheWholeResult) {
    EXPECT_THAT(error_of(smoothing()), Mentions("memory limit"));
    Job job = smoothing();
    job.split(1, in(input_), width, 2).split(1, inout(output_), width);
    pool_.submit(std::move(job)).get();
    for (int at = 0; at < width * rows; ++at) {
        float sum = 0;
        for (int k = -2; k <= 2; ++k)
            sum += taps_[k + 2] * input_[std::clamp(at / width + k, 0, rows - 1) * width + at % width];
        ASSERT_EQ(output_[at], 7 + 2 * sum) << at;
    }
}

TEST_F(Splitting, APartSeesTheIdsOfTheWholeLaunch) {
    constexpr std::size_t items = 16'000;
    std::vector<float> seen(4 * items);
    Job job(splitting_kernels());
    job.launch("ids", Range{items}.local(16), out(seen), local<float>(16)).split(0, out(seen), 4);
    pool_.submit(std::move(job)).get();
    for (std::size_t item = 0; item < items; ++item) {
        ASSERT_THAT(std::vector(&seen[4 * item], &seen[4 * item] + 4),
                    testing::ElementsAre(item ^ 15U, item / 16, items / 16, items));
    }
}

TEST_F(Splitting, AKernelThatDeclaresLocalMemoryHasItsOwnInEachGroup) {
    std::vector<float> values(64'000);
    Job job(splitting_kernels());
    job.launch("tiled", Range{values.size()}.local(16), out(values)).split(0, out(values));
    pool_.submit(std::move(job)).get();
    for (std::size_t item = 0; item < values.size(); ++item) ASSERT_EQ(values[item], item ^ 15U);
}

TEST_F(Splitting, APromiseThatCannotHoldFailsTheJobWithTheFix) {
    EXPECT_THAT(error_of(std::move(smoothing().split(1, in(input_), width, 2))), Mentions("is written", "must divide"));
    EXPECT_THAT(error_of(std::move(smoothing().split(1, inout(output_), width, 1))), Mentions("no halo"));
    EXPECT_THAT(error_of(std::move(smoothing().split(1, inout(output_)))), Mentions("35035 shares", "1004 indices"));
    EXPECT_THAT(error_of(std::move(smoothing().split(2, inout(output_), width))), Mentions("dimensions 0 to 1"));
    EXPECT_THAT(error_of(std::move(smoothing().split(1, inout(output_), width).fill(inout(output_), 0))),
                Mentions("one launch"));
    EXPECT_THAT(error_of(std::move(smoothing().split(1, inout(output_), width))), Mentions("smallest parts", "limit"));
    EXPECT_THAT(output_, testing::Each(7));
}

}  // namespace
}  // namespace pdlb::test
