// What OpenCL promises a program, and what programs count on besides. It passes on a driver, and must on pdlb's
// platform.

#include <gmock/gmock.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <future>
#include <numeric>
#include <thread>

#include "plain_opencl.hpp"

namespace {

using testing::ElementsAre;

constexpr const char* source = R"(
kernel void add(global int* to, global const int* from, int n) { size_t i = get_global_id(0); to[i] = from[i] + n; }
kernel void sample(global uint* out, read_only image2d_t in, sampler_t how) {
    out[get_global_id(0)] = read_imageui(in, how, (int2)((int)get_global_id(0) - 1, 1)).x;
}
typedef struct { char c; long l; } Pair;
kernel void values(global long* out, Pair pair, ulong big, float nan, local int* scratch, global int* none) {
    scratch[0] = 5;
    out[0] = pair.c + pair.l + scratch[0]; out[1] = big; out[2] = as_int(nan); out[3] = none == 0;
})";

std::vector<int> counting(std::size_t count) {
    std::vector<int> values(count);
    std::iota(values.begin(), values.end(), 0);
    return values;
}

cl_int status_of(const std::function<void()>& action) {
    try {
        action();
        return CL_SUCCESS;
    } catch (const cl::Error& error) {
        return error.err();
    }
}

class OpenCl : public testing::Test, public PlainOpenCl {
protected:
    cl::Buffer part_of(cl::Buffer whole, std::size_t first, std::size_t count) const {
        const cl_buffer_region region{first * sizeof(int), count * sizeof(int)};
        return whole.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    }
    cl::Kernel adding(int amount) const { return bind(program, "add", four, four, amount); }

    const cl::Program program = build(source);
    const cl::Buffer four = buffer_of({1, 2, 3, 4});
    /// In elements.
    const std::size_t alignment = device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8 / sizeof(int);
};

TEST_F(OpenCl, ArgumentsKeepTheirBits) {
    struct {
        cl_char c;
        cl_long l;
    } const pair{2, 1LL << 40};
    const cl::Buffer out(context, CL_MEM_WRITE_ONLY, 32);
    const cl_uint signalling = 0x7FA00001;
    launch(bind(program, "values", out, pair, ~cl_ulong{0} - 2, signalling, cl::Local(4), cl::Buffer()), 1);
    std::vector<cl_long> values(4);
    queue.enqueueReadBuffer(out, CL_TRUE, 0, 32, values.data());
    EXPECT_THAT(values, ElementsAre((1LL << 40) + 7, -3, signalling, 1));
}

TEST_F(OpenCl, EachLaunchHasTheArgumentsOfItsTime) {
    cl::Kernel kernel = adding(0);
    for (int amount = 1; amount <= 600; ++amount) {
        kernel.setArg(2, amount);
        launch(kernel, 4);
    }
    EXPECT_EQ(read(four)[0], 1 + 600 * 601 / 2);
}

TEST_F(OpenCl, SubBuffersShareTheirParentsMemory) {
    const cl::Buffer whole = buffer_of(counting(2 * alignment));
    const cl::Buffer part = part_of(whole, alignment, 4);
    launch(bind(program, "add", part, four, 100), 4);
    EXPECT_THAT(read(part), ElementsAre(101, 102, 103, 104));
    EXPECT_EQ(read(whole)[alignment + 3], 104);
    EXPECT_EQ(read(whole)[alignment + 4], alignment + 4);
    EXPECT_EQ(status_of([&] { queue.enqueueCopyBuffer(whole, part, 4 * alignment + 4, 0, 8); }), CL_MEM_COPY_OVERLAP);
}

TEST_F(OpenCl, RectanglesLeaveTheirGapsAlone) {
    const cl::Buffer grid = buffer_of(counting(32));
    std::vector<int> host(12, -1);
    queue.enqueueReadBufferRect(grid, CL_TRUE, {4, 1, 0}, {4, 0, 0}, {8, 2, 2}, 16, 64, 12, 24, host.data());
    EXPECT_THAT(host, ElementsAre(-1, 5, 6, -1, 9, 10, -1, 21, 22, -1, 25, 26));
    queue.enqueueWriteBufferRect(grid, CL_FALSE, {}, {4, 2, 0}, {4, 2, 1}, 16, 0, 12, 0, host.data());
    queue.enqueueCopyBufferRect(grid, grid, {}, {8, 0, 0}, {4, 2, 1}, 16, 0, 16, 0);
    EXPECT_THAT(read(part_of(grid, 0, 8)), ElementsAre(21, 1, 21, 3, 25, 5, 25, 7));
}

TEST_F(OpenCl, ATransferSeesWhatTheOneBeforeBrought) {
    for (const std::size_t count : {4, 3000000}) {
        const cl::Buffer from = buffer_of(counting(count));
        const cl::Buffer to(context, CL_MEM_READ_WRITE, 4 * count);
        std::vector<int> between(count);
        queue.enqueueReadBuffer(from, CL_FALSE, 0, 4 * count, between.data());
        queue.enqueueWriteBuffer(to, CL_TRUE, 0, 4 * count, between.data());
        between.assign(count, -1);
        EXPECT_TRUE(read(to) == counting(count));
    }
}

TEST_F(OpenCl, MapsShowAndChangeABuffer) {
    launch(adding(10), 4);
    auto* const mapped = static_cast<int*>(queue.enqueueMapBuffer(four, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 4, 8));
    EXPECT_EQ(mapped[1], 13);
    mapped[0] = 0;
    queue.enqueueUnmapMemObject(four, mapped);
    launch(adding(1), 4);
    EXPECT_THAT(read(four), ElementsAre(12, 1, 14, 15));
}

TEST_F(OpenCl, ACpuWorksOnTheProgramsOwnMemory) {
    alignas(128) std::array<int, 32> own{};
    const cl::Buffer lent(context, CL_MEM_USE_HOST_PTR, sizeof own, own.data());
    own[0] = 5;
    for (const int expected : {6, 13}) {
        launch(bind(program, "add", lent, lent, 1), 4);
        queue.finish();
        EXPECT_EQ(own[0], expected);
        own[0] *= 2;
    }
    void* const mapped = queue.enqueueMapBuffer(lent, CL_TRUE, CL_MAP_WRITE, 4, 4);
    ASSERT_EQ(mapped, &own[1]);
    own[1] = 40;
    queue.enqueueUnmapMemObject(lent, mapped);
    launch(bind(program, "add", four, lent, 0), 4);
    EXPECT_THAT(read(four), ElementsAre(26, 40, 2, 2));
}

// It runs alone, as a program that asks only for a GPU.
TEST(GpuProgram, LendsItsMemoryAndMapsIt) {
    const cl::Context context(CL_DEVICE_TYPE_GPU);
    const cl::CommandQueue queue(context);
    std::array<int, 4> own{};
    const cl::Buffer lent(context, CL_MEM_USE_HOST_PTR, sizeof own, own.data());
    own = {1, 2, 3, 4};
    const cl::Program program(context, source);
    program.build();
    cl::KernelFunctor<cl::Buffer, cl::Buffer, int> add(program, "add");
    cl::CommandQueue launching = queue;
    for (const int expected : {12, 34}) {
        add(cl::EnqueueArgs(launching, 4), lent, lent, 10);
        void* const mapped = queue.enqueueMapBuffer(lent, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 4, 4);
        EXPECT_EQ(own[1], expected);
        own[1] *= 2;
        queue.enqueueUnmapMemObject(lent, mapped);
    }
    queue.finish();
}

TEST_F(OpenCl, ImagesAreSampledCopiedAndMapped) {
    std::vector<int> pixels = counting(12);
    const cl::Image2D image(context, CL_MEM_COPY_HOST_PTR, {CL_RGBA, CL_UNSIGNED_INT8}, 2, 3, 16, pixels.data());
    launch(bind(program, "sample", four, image,
                cl::Sampler(context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST)),
           4);
    EXPECT_THAT(read(four), ElementsAre(4, 4, 5, 5));
    queue.enqueueFillImage(image, cl_uint4{{77, 0, 0, 0}}, {1, 2, 0}, {1, 1, 1});
    std::size_t pitch = 0;
    auto* const mapped =
        static_cast<int*>(queue.enqueueMapImage(image, CL_TRUE, CL_MAP_WRITE, {0, 1, 0}, {2, 2, 1}, &pitch, nullptr));
    EXPECT_EQ(mapped[pitch / 4 + 1], 77);
    mapped[0] = 66;
    queue.enqueueUnmapMemObject(image, mapped);
    queue.enqueueCopyImageToBuffer(image, four, {0, 1, 0}, {2, 2, 1}, 0);
    EXPECT_THAT(read(four), ElementsAre(66, 5, 8, 77));
}

TEST_F(OpenCl, AUserEventHoldsOnlyWhatFollowsIt) {
    cl::UserEvent gate(context);
    const std::vector<cl::Event> after{gate};
    int late = 0;
    cl::Event written;
    queue.enqueueWriteBuffer(four, CL_FALSE, 0, 4, &late, &after, &written);
    launch(adding(1), 4);
    const cl::CommandQueue other(context, device);
    const cl::Buffer unrelated = buffer_of({9});
    other.enqueueReadBuffer(unrelated, CL_TRUE, 0, 4, &late);
    EXPECT_GT(written.getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>(), CL_COMPLETE);
    const std::jthread opener([&] { gate.setStatus(CL_COMPLETE); });
    EXPECT_THAT(read(four), ElementsAre(10, 3, 4, 5));
}

TEST_F(OpenCl, ABarrierOrdersAnOutOfOrderQueue) {
    const cl::CommandQueue loose(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl::UserEvent gate(context);
    const std::vector<cl::Event> after{gate};
    loose.enqueueFillBuffer(four, 7, 0, 16, &after);
    const cl::Buffer unrelated = buffer_of({9});
    int value = 0;
    loose.enqueueReadBuffer(unrelated, CL_TRUE, 0, 4, &value);
    loose.enqueueBarrierWithWaitList();
    loose.enqueueNDRangeKernel(adding(value), cl::NullRange, 4, 1);
    gate.setStatus(CL_COMPLETE);
    loose.finish();
    EXPECT_THAT(read(four), ElementsAre(16, 16, 16, 16));
}

TEST_F(OpenCl, ACallbackComesWithNoWaitAndFindsTheData) {
    struct Arrival {
        int value = 0;
        std::promise<int> seen;
    } arrival;
    launch(adding(41), 4);
    cl::Event event;
    queue.enqueueReadBuffer(four, CL_FALSE, 0, 4, &arrival.value, nullptr, &event);
    std::future<int> seen = arrival.seen.get_future();
    event.setCallback(
        CL_COMPLETE,
        [](cl_event, cl_int, void* data) {
            static_cast<Arrival*>(data)->seen.set_value(static_cast<Arrival*>(data)->value);
        },
        &arrival);
    queue.flush();
    EXPECT_EQ(seen.get(), 42);
    queue.finish();
}

TEST_F(OpenCl, APolledEventEndsAndHasItsTimesInOrder) {
    std::array<cl::Event, 2> events;
    for (cl::Event& event : events) queue.enqueueNDRangeKernel(adding(1), cl::NullRange, 4, 1, nullptr, &event);
    queue.flush();
    while (events[1].getInfo<CL_EVENT_COMMAND_EXECUTION_STATUS>() != CL_COMPLETE) std::this_thread::yield();
    const std::vector<cl_ulong> times{events[0].getProfilingInfo<CL_PROFILING_COMMAND_QUEUED>(),
                                      events[0].getProfilingInfo<CL_PROFILING_COMMAND_SUBMIT>(),
                                      events[0].getProfilingInfo<CL_PROFILING_COMMAND_START>(),
                                      events[0].getProfilingInfo<CL_PROFILING_COMMAND_END>(),
                                      events[1].getProfilingInfo<CL_PROFILING_COMMAND_START>()};
    EXPECT_TRUE(std::ranges::is_sorted(times));
    EXPECT_LT(times[2], times[3]);
}

TEST_F(OpenCl, ThreadsHaveQueuesOfTheirOwn) {
    std::atomic<int> sum = 0;
    launch(adding(0), 4);
    queue.finish();
    {
        std::vector<std::jthread> threads(4);
        for (std::jthread& thread : threads) {
            thread = std::jthread([&] {
                const cl::CommandQueue own(context, device);
                for (int round = 0; round < 50; ++round) {
                    const cl::Buffer data = buffer_of({round, 0, 0, 0});
                    own.enqueueNDRangeKernel(bind(program, "add", data, data, 1), cl::NullRange, 4, 1);
                    int value = 0;
                    own.enqueueReadBuffer(data, CL_TRUE, 0, 4, &value);
                    sum += value;
                }
            });
        }
    }
    EXPECT_EQ(sum, 4 * 50 * 51 / 2);
}

TEST_F(OpenCl, AHeaderIsFoundFromTheProgramsFolder) {
    std::filesystem::create_directories("headers");
    std::ofstream("headers/amount.h") << "#define AMOUNT (BASE + 1)\n";
    launch(bind(build("#include \"amount.h\"\nkernel void k(global int* a) { a[0] = AMOUNT; }", "-I headers -DBASE=8"),
                "k", four),
           1);
    EXPECT_EQ(read(four)[0], 9);
}

TEST_F(OpenCl, ErrorsHaveTheirCodes) {
    cl::Program broken(context, std::string("kernel void k() { missing(); }"));
    EXPECT_EQ(status_of([&] { broken.build(); }), CL_BUILD_PROGRAM_FAILURE);
    EXPECT_THAT(broken.getBuildInfo<CL_PROGRAM_BUILD_LOG>(device), testing::HasSubstr("missing"));
    EXPECT_EQ(status_of([&] { cl::Kernel(program, "other"); }), CL_INVALID_KERNEL_NAME);
    EXPECT_EQ(status_of([&] { launch(cl::Kernel(program, "add"), 4); }), CL_INVALID_KERNEL_ARGS);
    EXPECT_EQ(status_of([&] { adding(1).setArg(2, cl_char{1}); }), CL_INVALID_ARG_SIZE);
    EXPECT_EQ(status_of([&] { queue.enqueueNDRangeKernel(adding(1), cl::NullRange, 4, 3); }),
              CL_INVALID_WORK_GROUP_SIZE);
    EXPECT_EQ(status_of([&] { queue.enqueueFillBuffer(four, 0, 8, 12); }), CL_INVALID_VALUE);
    EXPECT_EQ(program.getInfo<CL_PROGRAM_NUM_KERNELS>(), 3);
}

// These make it move to a private worker, which must have all that it had.
using Linking = OpenCl;

TEST_F(Linking, TakesAPartAsItWasCompiled) {
    std::ofstream("part.h") << "#define AMOUNT 5\n";
    cl::Program one(context, std::string("#include \"part.h\"\nint amount(void) { return AMOUNT; }"));
    cl::Program other(context, std::string("int amount(void); kernel void k(global int* a) { a[0] = amount(); }"));
    one.compile("-I.");
    other.compile();
    std::ofstream("part.h") << "#define AMOUNT 6\n";
    launch(bind(cl::linkProgram(one, other), "k", four), 1);
    EXPECT_EQ(read(four)[0], 5);
}

TEST_F(Linking, KeepsTheObjectsThatWereMadeBefore) {
    std::vector<int> pixels = counting(4);
    const cl::Image2D image(context, CL_MEM_COPY_HOST_PTR, {CL_RGBA, CL_UNSIGNED_INT8}, 2, 2, 0, pixels.data());
    cl::Program one(context, std::string("int twice(int x) { return 2 * x; }"));
    cl::Program other(context, std::string("int twice(int x); kernel void k(global int* a) { a[0] = twice(a[0]); }"));
    one.compile();
    other.compile();
    const cl::Kernel linked = bind(cl::linkProgram(one, other), "k", four);
    cl::Event before;
    queue.enqueueNDRangeKernel(adding(20), cl::NullRange, 4, 1, nullptr, &before);
    launch(linked, 1);
    launch(adding(1), 4);
    queue.enqueueCopyImageToBuffer(image, four, {1, 1, 0}, {1, 1, 1}, 12);
    EXPECT_THAT(read(four), ElementsAre(43, 23, 24, 3));
    EXPECT_GT(before.getProfilingInfo<CL_PROFILING_COMMAND_END>(),
              before.getProfilingInfo<CL_PROFILING_COMMAND_START>());
}

/// PoCL passes these only through pdlb's platform.
class Barriers : public OpenCl {
protected:
    static constexpr const char* vote = R"(kernel void k(global int* restrict a) {
        int me = get_local_id(0);
        if (me == 0) a[get_group_id(0)] = 0;
        wait();
        int old = a[get_group_id(0)];
        wait();
        if (me == 3) a[get_group_id(0)] = VALUE;
        wait();
        int change = a[get_group_id(0)] - old;
        wait();
        a[me] = change;
    })";
    const std::string wait = "void wait(void) { barrier(CLK_GLOBAL_MEM_FENCE); }\n";

    std::vector<int> results_of(const cl::Program& program) const {
        queue.enqueueNDRangeKernel(bind(program, "k", four), cl::NullRange, 4, 4);
        return read(four);
    }
};

TEST_F(Barriers, HoldHoweverTheProgramIsBuilt) {
    EXPECT_THAT(results_of(build(wait + vote, "-DVALUE=7")), testing::Each(7));
    EXPECT_THAT(results_of(build(wait + vote, "-D VALUE='1'")), testing::Each('1'));
    cl::Program one(context, wait + "int value(void);" + vote);
    cl::Program other(context, std::string("int value(void) { return 9; }"));
    one.compile("-DVALUE=value()");
    other.compile();
    EXPECT_THAT(results_of(cl::linkProgram(one, other)), testing::Each(9));
}

TEST_F(Barriers, HoldInASourceWithAByteOrderMark) {
    for (const char* options : {"-DVALUE=49", "-D VALUE='1'"})
        EXPECT_THAT(results_of(build("\xEF\xBB\xBF" + wait + vote, options)), testing::Each('1'));
}

TEST_F(Barriers, InAnotherPartHoldOrFailToLink) {
    cl::Program one(context, std::string("void wait(void);") + vote);
    cl::Program other(context, wait);
    one.compile("-DVALUE=7");
    other.compile();
    const cl_int status = status_of([&] { EXPECT_THAT(results_of(cl::linkProgram(one, other)), testing::Each(7)); });
    EXPECT_THAT(status, testing::AnyOf(CL_SUCCESS, CL_LINK_PROGRAM_FAILURE));
}

}  // namespace

// A driver keeps some memory for good.
extern "C" const char* __asan_default_options() {
    return "detect_leaks=0";
}
