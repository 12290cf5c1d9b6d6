// Strided arrays, images, buffers that stay on a device, saved programs, and reports.

#include <gmock/gmock.h>

#include "frontend/api/fixture.hpp"

namespace pdlb::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Data : public testing::TestWithParam<bool> {
protected:
    Pool pool_{{.isolated = GetParam()}};
};

INSTANTIATE_TEST_SUITE_P(Isolated, Data, testing::Bool());

TEST_P(Data, AnUploadedBufferIsUpdatedWhereItLiesAndSurvivesAnAbort) {
    const Report report = pool_.report();
    std::vector<float> values = ramp(20000);
    const Shared kept = pool_.upload(values);
    for (int step = 0; step < 6; ++step) {
        Job job(kernels());
        job.launch("add", {values.size()}, kept, step);
        pool_.submit(std::move(job)).get();
        if (step == 2) pool_.abort();
    }
    EXPECT_EQ(values.back(), 19999);
    pool_.download(kept, values);
    EXPECT_EQ(values.back(), 19999 + 15);
    EXPECT_THAT(report.text(), HasSubstr("8 jobs: 8 done"));
    values.pop_back();
    EXPECT_THAT([&] { pool_.download(kept, values); }, ThrowsMessage<InputError>(HasSubstr("same type and size")));
    EXPECT_THAT([&] { report.text("pdf"); }, ThrowsMessage<InputError>(HasSubstr("not 'pdf'")));
}

TEST_P(Data, AKernelTakesImagesAndASampler) {
    static const Program program = Program::from_source(R"(
        kernel void shift(read_only image2d_t from, sampler_t sampler, write_only image2d_t to) {
            int x = get_global_id(0);
            write_imagef(to, (int2)(x, 0), read_imagef(from, sampler, (float2)((x + 1.5f) / 2, 0.5f)));
        })");
    const std::vector<std::uint8_t> bytes{0, 0, 255, 255, 255, 0, 0, 255};
    std::vector<float> fractions(8);
    Job job(program);
    job.launch("shift", {2}, job.image(in(bytes), 2, 1),
               Sampler{.normalized = true, .address = Sampler::Address::repeat}, job.image(out(fractions), 2, 1));
    pool_.submit(std::move(job)).get();
    EXPECT_THAT(fractions, ElementsAre(1, 0, 0, 1, 0, 0, 1, 1));
    EXPECT_THAT([&] { Job().image(in(bytes), 3, 1); }, ThrowsMessage<InputError>(HasSubstr("3 by 1 pixels")));
}

TEST_P(Data, ASavedProgramRunsOnAStridedArrayAfterTheJobThatWritesIt) {
    const char* source = "kernel void number(global float* a) { a[get_global_id(0)] += 10 * get_global_id(0); }";
    using OwnedProgram = detail::Owned<pdlb_program, pdlb_program_destroy>;
    const OwnedProgram first(detail::create<pdlb_program>(pdlb_program_from_source, source, nullptr));
    void* bytes = nullptr;
    std::size_t size = 0;
    ASSERT_EQ(pdlb_program_to_bytes(first.get(), &bytes, &size), PDLB_OK);
    const detail::Owned<void, std::free> saved(bytes);
    const OwnedProgram program(detail::create<pdlb_program>(pdlb_program_from_bytes, bytes, size));

    pdlb_pool_options options{};
    options.struct_size = sizeof options;
    options.flags = GetParam() ? PDLB_POOL_ISOLATED : 0;
    std::vector<float> matrix(6);
    const detail::Owned<pdlb_pool, pdlb_pool_destroy> pool(detail::create<pdlb_pool>(pdlb_pool_create, &options));
    const JobHandle earlier = pool_.submit(adding(matrix, 1));

    const std::array<std::size_t, 2> shape{2, 2};
    const std::array<std::ptrdiff_t, 2> steps{-8, 12};  // The last and the first column of two rows of three.
    const pdlb_strides strides{2, shape.data(), steps.data()};
    const pdlb_range range{1, {4}, {}, {}};
    pdlb_arg memory = pdlb_arg_inout(PDLB_FLOAT, &matrix[2], 4);
    auto* job = detail::create<pdlb_job>(pdlb_job_create, program.get());
    pdlb_job_strided(job, &memory, &strides, &memory);
    pdlb_job_launch(job, "number", &range, &memory, 1);
    EXPECT_EQ(pdlb_pool_try_submit(pool.get(), job, nullptr), 0);
    EXPECT_EQ(pdlb_pool_submit(pool.get(), job, nullptr), PDLB_OK) << pdlb_last_error();
    pdlb_pool_wait_all(pool.get());
    EXPECT_THAT(matrix, ElementsAre(21, 1, 1, 31, 1, 11));
}

}  // namespace
}  // namespace pdlb::test
