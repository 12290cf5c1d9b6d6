#include "runtime/local_executor.hpp"

#include <atomic>
#include <cstring>
#include <random>
#include <semaphore>

#include "common/scratch.hpp"
#include "device/opencl/discovery.hpp"
#include "pdlb/error.hpp"
#include "runtime/admission.hpp"
#include "schedule/policy.hpp"

namespace pdlb::runtime {
namespace {

using namespace test;

const std::shared_ptr<const ProgramSource>& pool_kernels() {
    static const auto program = assemble_program({.parts = {{"pool.cl", R"(
        kernel void add(global const int* from, global int* to, int v) { to[get_global_id(0)] = from[get_global_id(0)] + v; }
        kernel void deep(global const int* from, global int* to, int v) {
            int table[16384];
            for (int i = 0; i < 16384; ++i) table[i] = i * v;
            to[get_global_id(0)] = table[from[get_global_id(0)]];
        })"}}});
    return program;
}

class CountingSource final : public Source {
public:
    void read(std::size_t offset, std::span<std::byte> out) const override {
        if (offset == 0) ++loads;
        std::memset(out.data(), 0, out.size());
    }
    mutable std::atomic<int> loads = 0;
};

/// Adds `amount` to `input`, and puts the last of the `count` sums in `*result`.
Submission adding(Contents input, std::size_t count, int amount, int* result, Launch launch = {"add"}) {
    if (launch.global.dimensions == 0) launch.global = {{count, 1, 1}, 1};
    launch.arguments = {BufferArgument{0}, BufferArgument{1}, NumberArgument{{Number(amount)}}};
    const DataType type{Scalar::i32};
    return {
        {.name = "add " + std::to_string(amount),
         .program = pool_kernels(),
         .buffers = {{"from", type, 4 * count, std::move(input), true}, {"to", type, 4 * count, Filled{}, false, true}},
         .steps = {launch},
         .deliver = [result](Outputs outputs) { std::memcpy(result, outputs[1].last(4).data(), 4); }}};
}

Outcome outcome_of(LocalExecutor& executor, Submission job, const std::string& device = "") {
    job.job.device = device;
    return executor.submit({std::move(job)}).front()->wait();
}

/// One device of each data path.
class TwoDevices : public testing::Test {
    const ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", "cpu1"};
};
class UnderEveryPolicy : public TwoDevices, public testing::WithParamInterface<std::string> {};
INSTANTIATE_TEST_SUITE_P(TwoDevices, UnderEveryPolicy, testing::ValuesIn(schedule::policy_names()));

TEST_P(UnderEveryPolicy, EveryJobEndsOnceAfterWhatItNeedsWithThatJobsResult) {
    constexpr std::size_t count = 150;
    std::mt19937 random(unsigned(GetParam().size()));
    std::vector<int> results(count);
    std::vector<std::optional<int>> expected;  // None for a job that fails or is skipped.
    std::vector<std::atomic<int>> endings(count);
    std::vector<std::shared_ptr<SharedData>> products;
    std::vector<Submission> jobs;
    for (std::size_t job = 0; job < count; ++job) {
        const bool follows = job > 0 && random() % 4 > 0;
        const std::size_t needed = follows ? random() % job : 0;
        const bool fails = random() % 25 == 0;
        Submission& made =
            jobs.emplace_back(adding(follows ? Contents(products[needed]) : Filled{}, 1024, int(job), &results[job]));
        made.job.buffers[1].publish = products.emplace_back(std::make_shared<SharedData>());
        made.job.device = std::array{"", "", "cpu", "gpu"}.at(random() % 4);
        if (fails) made.job.deliver = [](Outputs) { throw Error("as planned"); };
        if (follows) made.after_in_batch = {needed};
        made.on_start = [&, follows, needed](const JobStart&) { EXPECT_TRUE(!follows || endings[needed] == 1); };
        made.on_finish = [&, job](const Outcome&) { ++endings[job]; };
        const std::optional<int> start = follows ? expected[needed] : 0;
        expected.push_back(start && !fails ? std::optional(*start + int(job)) : std::nullopt);
    }
    products.clear();

    LocalExecutor executor({.policy = GetParam(), .memory_bytes = 10 * 4096});  // Most results must wait on the disk.
    const JobHandles handles = executor.submit(std::move(jobs));
    for (std::size_t job = 0; job < count; ++job) {
        const Outcome& outcome = handles[job]->wait();
        ASSERT_EQ(outcome.status == Status::done, expected[job].has_value()) << job << ": " << outcome.error;
        EXPECT_EQ(results[job], expected[job].value_or(0));
        EXPECT_EQ(endings[job], 1);
    }
}

TEST_F(TwoDevices, LoadsASharedInputOnceForEachDevice) {
    LocalExecutor executor({});
    const auto source = std::make_shared<CountingSource>();
    const auto shared = std::make_shared<SharedData>(source);
    std::vector<int> results(20);
    std::vector<Submission> jobs;
    for (int job = 0; job < 20; ++job) {
        jobs.emplace_back(adding(shared, 1 << 20, job, &results[job])).job.device = job % 2 == 0 ? "cpu" : "gpu";
    }
    executor.submit(std::move(jobs));
    executor.wait_all();
    EXPECT_EQ(source->loads, 2);
    EXPECT_EQ(results[19], 19);
}

TEST_F(TwoDevices, AKnownJobAmongOthersOnAGpuIsTimedOnlyIfItsTimesAreWanted) {
    constexpr std::size_t count = 1 << 16;
    LocalExecutor executor({.devices = {"gpu"}, .keep_history = false, .tune = false});
    int result = 0;
    const auto is_timed = [&](bool wants_times) {
        Submission job = adding(Filled{}, count, 7, &result);
        job.wants_kernel_times = wants_times;
        const Outcome outcome = outcome_of(executor, std::move(job));
        EXPECT_EQ(std::exchange(result, 0), 7);
        return !outcome.timing.kernels.empty();
    };
    for (int run = 0; run < 4; ++run) EXPECT_TRUE(is_timed(false));

    std::binary_semaphore started{0};
    std::binary_semaphore may_end{0};
    Submission other = adding(Filled{}, count, 1, nullptr);
    other.wants_kernel_times = true;
    other.job.deliver = [&](Outputs) {
        started.release();
        may_end.acquire();
    };
    const JobHandle running = executor.submit({std::move(other)}).front();
    started.acquire();
    EXPECT_FALSE(is_timed(false));
    EXPECT_TRUE(is_timed(true));
    may_end.release();
    running->wait();
}

TEST_F(TwoDevices, OneStalledJobInABatchDoesNotMakeItsEqualsSeemLong) {
    class StallingSource final : public Source {
        void read(std::size_t, std::span<std::byte> out) const override {
            std::this_thread::sleep_for(std::chrono::milliseconds(std::exchange(stall_ms, 0)));
            std::memset(out.data(), 0, out.size());
        }

    public:
        mutable int stall_ms = 0;
    };
    LocalExecutor executor({.devices = {"gpu"}, .keep_history = false});
    std::vector<int> results(100);
    std::vector<Submission> jobs;
    for (int& result : results) {
        const auto source = std::make_shared<StallingSource>();
        source->stall_ms = jobs.size() == 50 ? 300 : 0;
        jobs.push_back(adding(source, 64, 1, &result));
    }
    const std::vector<Submission> again{jobs.front()};
    const JobHandles handles = executor.submit(std::move(jobs));
    executor.wait_all();
    ASSERT_TRUE(handles[50]->wait().timing.batched);
    EXPECT_LT(executor.plan(again).front().predicted.front()->total_s(), 0.05);
}

TEST_F(TwoDevices, LoadsDataOnlyForJobsThatFitTheMemoryLimitTogether) {
    constexpr std::size_t count = 1 << 18;
    LocalExecutor executor({.policy = "fcfs", .memory_bytes = 5 * 4 * count});
    std::atomic<int> running = 0;
    std::vector<int> results(30);
    std::vector<Submission> jobs;
    for (int& result : results) {
        Submission& job = jobs.emplace_back(adding(Filled{}, count, 1, &result));
        job.on_start = [&](const JobStart& start) { EXPECT_LE(running += start.phase == JobStart::Phase::running, 2); };
        job.job.deliver = [&, deliver = job.job.deliver](Outputs outputs) {
            deliver(outputs);
            --running;
        };
    }
    executor.submit(std::move(jobs));
    executor.wait_all();
    EXPECT_THAT(results, testing::Each(1));
    EXPECT_THAT(outcome_of(executor, adding(Filled{}, 3 * count, 1, nullptr)).error,
                Mentions("6 MiB", "limit is 5 MiB"));
}

TEST_F(TwoDevices, AJobThatOneDeviceRefusesRunsOnTheOther) {
    LocalExecutor executor({.policy = "cpu-only"});
    int result = -1;
    Submission job = adding(Filled{}, 1024, 1, &result);
    std::vector<std::size_t> attempts;
    job.on_start = [&](const JobStart& start) {
        if (start.phase == JobStart::Phase::running) attempts.push_back(start.device);
    };
    job.job.steps.front() = [&, steps = job.job.steps](StepRunner& runner) {
        if (!runner.is_tracing() && attempts.back() == 0) throw std::bad_alloc();
        run_steps(steps, runner);
    };
    EXPECT_EQ(outcome_of(executor, job).device, 1);
    EXPECT_THAT(attempts, testing::ElementsAre(0, 0, 1));  // Short of memory, it gets one more try alone.
    EXPECT_EQ(result, 1);
}

TEST_F(TwoDevices, AJobThatHasChangedTheCallersMemoryIsNotTriedAgain) {
    LocalExecutor executor({});
    alignas(128) std::array<int, 32> values{};
    Submission job = adding(Filled{}, values.size(), 1, nullptr);
    job.job.buffers[1].contents = Borrowed{reinterpret_cast<std::byte*>(values.data()), true, true};
    std::get<Launch>(job.job.steps[0]).arguments[0] = BufferArgument{1};
    job.job.steps.emplace_back([](StepRunner& runner) {
        if (!runner.is_tracing()) throw std::bad_alloc();
    });
    EXPECT_THAT(outcome_of(executor, job, "cpu").error, Mentions("out of memory"));
    EXPECT_THAT(values, testing::Each(1));
}

TEST_F(TwoDevices, SaysForEachDeviceWhyItCannotTakeAJob) {
    LocalExecutor executor({});
    EXPECT_THAT(outcome_of(executor, adding(Filled{}, std::size_t{1} << 40U, 1, nullptr)).error,
                Mentions("cpu0", "gpu0", "4 TiB", "largest that the device allows"));
    EXPECT_THAT(outcome_of(executor, adding(Filled{}, 4, 1, nullptr), "gpu5").error, Mentions("'gpu5'", "cpu0, gpu0"));
}

TEST(Admission, AJobIsOfferedOnlyToDevicesWithItsPrecisionAndRoomForIt) {
    const DeviceInfo able{
        .id = "cpu0", .clock_mhz = 1000, .memory_bytes = 800, .max_buffer_bytes = 400, .has_double = true};
    schedule::Machine machine{std::vector(4, able)};
    machine.devices[1].has_double = false;
    machine.devices[2].max_buffer_bytes = 399;
    machine.devices[3].memory_bytes = 799;
    predict::Predictor predictor(machine.devices, {.learn = false});
    Submission job = adding(Filled{}, 100, 1, nullptr);
    job.job.program = assemble_program(
        {.parts = {{"k.cl", "kernel void add(global const int* a, global int* b, int v) { *b = sqrt((double)*a); }"}}});
    const auto handle = std::make_shared<LocalJob>(std::move(job));
    Admission(machine, Home{}, predictor, nullptr).prepare({handle}, [](const LocalJobs&) {});
    EXPECT_THAT(handle->work->refusals,
                testing::ElementsAre("", Mentions("double precision"), Mentions("largest"), Mentions("room for")));
    EXPECT_TRUE(task_for(*handle, machine).runs_on(0));
    EXPECT_FALSE(task_for(*handle, machine).runs_on(1));
}

TEST(Admission, AFloodOfJobsIsHandedOverPreparedAndInOrder) {
    const schedule::Machine machine{{{.id = "cpu0", .clock_mhz = 1000, .memory_bytes = 800, .max_buffer_bytes = 400}},
                                    16};
    predict::Predictor predictor(machine.devices, {.learn = false});
    LocalJobs handles(2700);
    for (auto& handle : handles) handle = std::make_shared<LocalJob>(adding(Filled{}, 100, 1, nullptr));
    LocalJobs handed;
    Admission(machine, Home{}, predictor, nullptr).prepare(handles, [&](const LocalJobs& part) {
        EXPECT_TRUE(std::ranges::all_of(part, [](const auto& handle) { return handle->work->forecast != nullptr; }));
        handed.insert(handed.end(), part.begin(), part.end());
    });
    EXPECT_EQ(handed, handles);
}

TEST(Admission, AJobWithImagesIsOfferedOnlyToDevicesThatHaveThemLargeEnough) {
    schedule::Machine machine{std::vector(3, DeviceInfo{.id = "cpu0", .memory_bytes = 4096, .max_buffer_bytes = 4096})};
    machine.devices[0].max_image_width = machine.devices[0].max_image_height = 20;
    machine.devices[1].max_image_width = machine.devices[1].max_image_height = 19;
    predict::Predictor predictor(machine.devices, {.learn = false});
    Submission job = adding(Filled{}, 100, 1, nullptr);
    job.job.buffers[0].image = {20, 5};
    job.job.program = assemble_program(
        {.parts = {
             {"k.cl", "kernel void add(image2d_t a, global int* b, int v) { *b = read_imagei(a, (int2)v).x; }"}}});
    const auto handle = std::make_shared<LocalJob>(std::move(job));
    Admission(machine, Home{}, predictor, nullptr).prepare({handle}, [](const LocalJobs&) {});
    EXPECT_THAT(handle->work->refusals,
                testing::ElementsAre("", Mentions("at most 19 by 19"), Mentions("has no images")));
}

/// Holds those who arrive until a number of them are there at once, or half a minute has passed.
class Meeting {
public:
    explicit Meeting(unsigned count) : missing_(int(count)) {}

    void attend() {
        std::unique_lock lock(mutex_);
        --missing_;
        complete_.notify_all();
        if (!complete_.wait_for(lock, std::chrono::seconds(30), [&] { return missing_ <= 0; }))
            throw Error("too few came");
    }

private:
    std::mutex mutex_;
    std::condition_variable complete_;
    int missing_;
};

class MeetingSource final : public Source {
public:
    explicit MeetingSource(Meeting& meeting) : meeting_(meeting) {}

    void read(std::size_t, std::span<std::byte> out) const override {
        meeting_.attend();
        std::memset(out.data(), 1, out.size());
    }
    double decoding_s() const override { return 1; }

private:
    Meeting& meeting_;
};

TEST_F(TwoDevices, AllCoresDecodeAndEncodeAtOnceWhateverTheLanes) {
    for (const char* device : {"cpu", "gpu"}) {
        Meeting decoders(usable_cores() + 1);
        Meeting encoders(usable_cores() + 1);
        std::vector<int> results(4 * usable_cores());
        std::vector<Submission> jobs;
        const auto shared = std::make_shared<SharedData>(std::make_shared<MeetingSource>(decoders));
        for (int& result : results) {
            const Contents input = jobs.size() % 2 == 0 ? Contents(shared) : shared->source();
            JobSpec& job = jobs.emplace_back(adding(input, 1024, 2, &result)).job;
            job.encoding_s = 1;
            job.deliver = [&encoders, deliver = job.deliver](Outputs outputs) {
                encoders.attend();
                deliver(outputs);
            };
        }
        LocalExecutor executor({.devices = {device}});
        for (const auto& handle : executor.submit(std::move(jobs))) {
            EXPECT_EQ(handle->wait().error, "");
            EXPECT_EQ(handle->wait().predicted.at(0)->coding_s, 2);
        }
        EXPECT_THAT(results, testing::Each(0x01010103));
    }
}

TEST_F(TwoDevices, AWriteJustPastABufferFailsItsJob) {
    LocalExecutor executor({});
    int result = 0;
    const Outcome outcome = outcome_of(executor, adding(Filled{}, 10, 1, &result, {"add", {{11, 1, 1}, 1}}), "cpu");
    EXPECT_THAT(outcome.error, Mentions("index 10", "buffer 'to' has 10"));
    EXPECT_EQ(result, 0);
}

TEST_F(TwoDevices, LargePrivateArraysGetAWorkGroupThatFitsTheStackOrARefusal) {
    LocalExecutor executor({});
    int result = -1;
    EXPECT_EQ(outcome_of(executor, adding(Filled{}, 1024, 1, &result, {"deep"}), "cpu").error, "");
    EXPECT_EQ(result, 0);
    const Launch wide{"deep", {{1024, 1, 1}, 1}, {{1024, 1, 1}, 1}};
    EXPECT_THAT(outcome_of(executor, adding(Filled{}, 1024, 1, &result, wide), "cpu").error,
                Mentions("overflow the stack"));
}

TEST_F(TwoDevices, APlanRunsNothingAndKeepsTheOrderOfJobs) {
    const auto source = std::make_shared<CountingSource>();
    std::vector<Submission> jobs(4, adding(source, 1024, 1, nullptr));
    jobs[1].after_in_batch = {0};
    jobs[2].job.device = "gpu9";
    jobs[3].after_in_batch = {2};
    const std::vector<Outcome> plan = LocalExecutor({}).plan(jobs);
    EXPECT_EQ(plan[1].status, Status::planned);
    EXPECT_GE(plan[1].start_s, plan[0].predicted[*plan[0].device]->total_s());
    EXPECT_EQ(plan[2].status, Status::failed);
    EXPECT_EQ(plan[3].status, Status::skipped);
    EXPECT_EQ(source->loads, 0);
}

}  // namespace
}  // namespace pdlb::runtime
