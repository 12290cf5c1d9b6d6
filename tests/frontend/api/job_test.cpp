#define CL_TARGET_OPENCL_VERSION 120

#include "frontend/api/fixture.hpp"
#include "pdlb/opencl.hpp"

namespace pdlb::test {
namespace {

using testing::Each;
using testing::ElementsAre;

/// Every test runs in place on a CPU, and through the pinned rings of a GPU's data path; in this process, and
/// in a worker.
class OnEachDataPath : public testing::TestWithParam<std::tuple<const char*, bool>> {
protected:
    JobResult run(Job job) { return pool_.submit(std::move(job.device(device_))).wait(); }
    void expect_done(Job job) { EXPECT_EQ(run(std::move(job)).error, ""); }

    const ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", "cpu1"};
    const char* const device_ = std::get<0>(GetParam());
    const bool is_isolated_ = std::get<1>(GetParam());
    Pool pool_{{.isolated = is_isolated_}};
    Job job_{kernels()};
};

INSTANTIATE_TEST_SUITE_P(Job, OnEachDataPath, testing::Combine(testing::Values("cpu0", "gpu0"), testing::Bool()));

TEST_P(OnEachDataPath, SaxpyIsRightForDataManyTimesThePinnedRing) {
    const std::vector<float> x = ramp(5'000'011);
    std::vector<float> y(x.size(), 1);
    job_.launch("saxpy", {y.size()}, 2.0F, in(x), inout(y));
    const JobResult result = run(std::move(job_));
    EXPECT_EQ(result.status, Status::done) << result.error;
    EXPECT_EQ(result.device, device_);
    EXPECT_EQ(result.name, "saxpy");
    EXPECT_GT(result.predicted_s.at(device_), 0);
    EXPECT_TRUE(std::ranges::equal(y, x, [](float sum, float term) { return sum == 2 * term + 1; }));
}

TEST_P(OnEachDataPath, TakesPinnedArraysAndPartsOfThem) {
    Pinned<float> x = pool_.pinned<float>(100'000);
    Pinned<float> y = pool_.pinned<float>(100'004);
    std::iota(x.begin(), x.end(), 0.0F);
    job_.launch("saxpy", {x.size()}, 2.0F, in(x), inout(std::span(y).subspan(4)));
    expect_done(std::move(job_));
    EXPECT_EQ(y[3], 0);
    EXPECT_TRUE(
        std::ranges::equal(std::span(y).subspan(4), x, [](float twice, float once) { return twice == 2 * once; }));
}

TEST_P(OnEachDataPath, ABatchOfUnlikeTinyJobsKeepsTheirDataApartAndSurvivesABadOne) {
    std::vector<std::vector<float>> inputs;
    std::vector<std::vector<float>> sums;
    std::vector<Job> jobs;
    for (std::size_t size = 1; size <= 200; ++size) {
        Job& job = jobs.emplace_back(kernels()).device(device_);
        const ScratchBuffer ones = job.scratch<float>(size);
        const Range range = Range{size}.local(1);  // Or PoCL would compile for each size.
        job.launch("add", range, ones, 1).launch("copy", range, ones, out(sums.emplace_back(size)));
        job.launch(size == 100 ? "absent" : "saxpy", range, 2, in(inputs.emplace_back(size, float(size))),
                   out(sums.back()));
    }
    const std::vector<JobHandle> handles = pool_.submit(std::move(jobs));
    for (std::size_t size = 1; size <= 200; ++size) {
        ASSERT_EQ(handles[size - 1].wait().status, size == 100 ? Status::failed : Status::done);
        if (size != 100) ASSERT_THAT(sums[size - 1], Each(2 * size + 1));
    }
}

TEST_P(OnEachDataPath, OneRangeInTwoLaunchesIsOneBufferAndScratchStartsAsZeros) {
    std::vector<float> values(4, 1);
    const ScratchBuffer tens = job_.scratch<float>(4);
    job_.launch("add", {4}, tens, 10).launch("add", {4}, inout(values), 2).launch("saxpy", {4}, 3, tens, inout(values));
    expect_done(std::move(job_));
    EXPECT_THAT(values, Each(33));
}

TEST_P(OnEachDataPath, TakesLocalSizesOffsetsAndLocalMemory) {
    std::vector<float> values = ramp(6);
    job_.launch("reverse", Range{4}.local(2).offset(2), inout(values), local<float>(2));
    expect_done(std::move(job_));
    EXPECT_THAT(values, ElementsAre(0, 1, 3, 2, 5, 4));
}

TEST_P(OnEachDataPath, PassesStructsVectorsAndNumbersAsTheSignatureHasThem) {
    struct Ramp {
        int count;
        float step;
    };
    std::vector<float> values(4);
    job_.launch("values", {1}, out(values), Ramp{3, 0.5F}, std::array{1, 2, 3, 4}, 7, std::size_t{200});
    expect_done(std::move(job_));
    EXPECT_THAT(values, ElementsAre(1.5, 4, 7, 200));
}

TEST_P(OnEachDataPath, CopiesMemoryThatIsUnderAlignedForAVectorKernel) {
    alignas(128) std::array<float, 17> values{};
    values.fill(3);
    job_.launch("twice8", {2}, inout(std::span(values).subspan(1)));
    expect_done(std::move(job_));
    EXPECT_EQ(values[0], 3);
    EXPECT_THAT(std::span(values).subspan(1), Each(6));
}

TEST_P(OnEachDataPath, NeverChangesAnInputThatAKernelWrites) {
    alignas(128) static constexpr std::array<float, 2> constant{1, 2};
    const Shared also_constant = shared(std::vector<float>{5, 6});
    for (int turn = 0; turn < 2; ++turn) {
        std::vector<float> sums(2);
        Job job(kernels());
        job.launch("add", {2}, in(constant), 1).launch("add", {2}, also_constant, 1);
        job.launch("copy", {2}, in(constant), out(sums)).launch("saxpy", {2}, 1, also_constant, inout(sums));
        expect_done(std::move(job));
        EXPECT_THAT(sums, ElementsAre(8, 10));
    }
}

TEST_P(OnEachDataPath, SkipsALaunchOverAnEmptyRange) {
    std::vector<float> none;
    expect_done(adding(none, 1));
}

TEST_P(OnEachDataPath, HostCodeSeesAndChangesDataBetweenLaunches) {
    std::vector<float> values{1, 2};
    float seen = 0;
    job_.launch("add", {2}, inout(values), 10);
    job_.host([&] { seen = std::exchange(values[1], 100); }, inout(values));
    job_.launch("add", {2}, inout(values), 1);
    expect_done(std::move(job_));
    EXPECT_EQ(seen, 12);
    EXPECT_THAT(values, ElementsAre(12, 101));
}

TEST_P(OnEachDataPath, RepeatsWhileAConditionOnTheDataHoldsUpToItsLimit) {
    for (const std::size_t limit : {20, 19}) {
        std::vector<float> values{0};
        Job job(kernels());
        job.repeat_while([&] { return values[0] < 20; }, limit, [&] { job.launch("add", {1}, inout(values), 1); },
                         in(values));
        EXPECT_EQ(run(std::move(job)).error, limit == 20 ? "" : "a loop has not ended after 19 passes");
        if (limit == 20) EXPECT_EQ(values[0], 20);
    }
}

TEST_P(OnEachDataPath, FillsCopiesAndSwapsOnTheDevice) {
    const std::vector<float> given{1, 2};
    std::vector<float> first(2);
    std::vector<float> second(2);
    const ScratchBuffer one = job_.scratch<float>(2);
    const ScratchBuffer other = job_.scratch<float>(2);
    job_.copy(in(given), one).fill(other, 7).swap(one, other).copy(one, out(first)).copy(other, out(second));
    expect_done(std::move(job_));
    EXPECT_THAT(first, Each(7));
    EXPECT_EQ(second, given);
}

TEST_P(OnEachDataPath, HostCodeThatThrowsFailsItsJobWithTheMessage) {
    job_.host([only_moves = std::make_unique<int>()] { throw std::out_of_range("it diverged"); });
    EXPECT_EQ(run(std::move(job_)).error, "it diverged");
}

TEST_P(OnEachDataPath, RunsThousandsOfLaunchesInOrder) {
    std::vector<float> values(4);
    for (int launch = 0; launch < 2000; ++launch) job_.launch("add", {4}, inout(values), 1);
    expect_done(std::move(job_));
    EXPECT_THAT(values, Each(2000));
}

TEST_P(OnEachDataPath, AKeptResultReachesJobsOnEveryDevice) {
    const ScratchBuffer sevens = job_.scratch<float>(4);
    const Shared kept = job_.launch("add", {4}, sevens, 7).keep(sevens);
    std::vector<std::vector<float>> copies(2, std::vector<float>(4));
    std::vector<Job> jobs;
    jobs.push_back(std::move(job_.device(device_)));
    jobs.emplace_back(kernels()).device("cpu0").launch("copy", {4}, kept, out(copies[0]));
    const std::vector<JobHandle> handles = pool_.submit(std::move(jobs));
    pool_.submit(std::move(Job(kernels()).device("gpu0").launch("copy", {4}, kept, out(copies[1])))).get();
    handles[1].get();
    EXPECT_THAT(copies, Each(Each(7)));
}

TEST_P(OnEachDataPath, OwnOpenCLCodeGetsTheQueueAndTheBuffers) {
    std::vector<float> values(2);
    const auto fill_with_fives = [](const OpenCL& cl) {
        const float five = 5;
        ASSERT_EQ(clEnqueueFillBuffer(cl.queue, cl.buffers[0], &five, 4, 0, 8, 0, nullptr, nullptr), CL_SUCCESS);
    };
    OpenCL::call(job_, fill_with_fives, out(values)).launch("add", {2}, inout(values), 1);
    if (is_isolated_) {
        EXPECT_THAT(error_from([&] { run(std::move(job_)); }), Mentions("own OpenCL calls", "not isolated"));
        return;
    }
    expect_done(std::move(job_));
    EXPECT_THAT(values, Each(6));
}

TEST_P(OnEachDataPath, WhatDoesNotFitTheKernelFailsTheJobWithTheFix) {
    std::vector<float> floats(4);
    std::vector<int> ints(4);
    const auto error_of = [&](const std::string& kernel, const Range& range, const auto&... arguments) {
        return run(std::move(Job(kernels()).launch(kernel, range, arguments...))).error;
    };
    EXPECT_THAT(error_of("ad", {4}), Mentions("no kernel 'ad'", "did you mean 'add'"));
    EXPECT_THAT(error_of("add", {4}, inout(floats)), Mentions("takes 2 arguments (a, v)", "given 1"));
    EXPECT_THAT(error_of("add", {4}, inout(ints), 1), Mentions("argument 1 ('a')", "float", "holds int"));
    EXPECT_THAT(error_of("add", {4}, 1, 1), Mentions("takes a buffer of float", "given a number"));
    EXPECT_THAT(error_of("add", Range{4}.local(3), inout(floats), 1), Mentions("roundup(4, 3)"));
    EXPECT_THAT(error_of("add", Range{1 << 20}.local(1 << 20), inout(floats), 1), Mentions("work-items in a group"));
    EXPECT_THAT(error_of("reverse", {4}, inout(floats), local<float>(1 << 30)), Mentions("4 GiB of local memory"));
    EXPECT_THAT(error_of("values", {1}, out(floats), std::array<std::byte, 8>{}, 0, 0, 256),
                Mentions("256 does not fit uchar"));
    EXPECT_THAT(floats, Each(0));
}

TEST(Job, RefusesWhatIsWrongInItself) {
    std::vector<float> values(4);
    std::vector<int> ints(4);
    const auto tail = std::span(values).subspan(1);
    EXPECT_THAT(error_from([&] { Job().launch("copy", {3}, in(values), out(tail)); }),
                Mentions("argument 2", "overlap"));
    EXPECT_THAT(error_from([&] { Job().launch("add", {-1}); }), Mentions("negative"));
    EXPECT_THAT(error_from([&] { Job().launch("add", Range{4, 4}.local(2)); }), Mentions("as many extents"));
    EXPECT_THAT(error_from([&] { Job().launch("add", {1}, Job().scratch<float>(1), 1); }), Mentions("another job's"));
    EXPECT_THAT(error_from([&] { Job().copy(in(values), out(ints)); }), Mentions("same type and size"));
    EXPECT_THAT(error_from([&] { Job().fill(out(ints), 0.5); }), Mentions("0.5"));
    EXPECT_THAT(error_from([&] { Job().scratch<double>(SIZE_MAX / 4); }), Mentions("no memory can hold"));
    EXPECT_THAT(error_from([] { Program::from_file("absent.cl"); }), Mentions("absent.cl", "No such file"));
}

}  // namespace
}  // namespace pdlb::test
