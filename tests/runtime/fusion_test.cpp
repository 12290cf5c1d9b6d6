#include <gmock/gmock.h>

#include <algorithm>
#include <cstring>
#include <numeric>

#include "common/scratch.hpp"
#include "kernel/analysis/analysis.hpp"
#include "kernel/rewrite/fusion.hpp"
#include "runtime/local_executor.hpp"

namespace pdlb::runtime {
namespace {

constexpr std::size_t jobs_in_wave = 600;
constexpr std::size_t cells = 96;

using Cells = std::array<int, cells>;
using MakeLaunch = std::function<Launch(int job)>;
using Expected = std::function<int(int job, int cell)>;

constexpr const char* adding_one = "kernel void k(global int* a) { a[get_global_id(0)] += 1; }";

Launch with_no_local_size(int /*job*/) {
    return {"k", {{cells, 1, 1}, 1}, {}, {}, {BufferArgument{0}}};
}

/// Runs waves of tiny jobs on a GPU's data path. Buffer 0 is each job's own, and starts as its number; buffer 1 is
/// shared, and counts from 0.
class FusedJobs : public testing::Test {
protected:
    /// With several programs, each takes 64 jobs in turn.
    template <class... Texts>
    void compile(const Texts&... texts) {
        programs_ = {assemble_program({.parts = {{"merging.cl", texts}}})...};
    }

    /// Checks the results, and returns how many jobs were fused.
    std::size_t run_wave(const MakeLaunch& make_launch, const Expected& expected) {
        std::vector<Cells> data(jobs_in_wave);
        std::vector<Submission> jobs;
        for (int job = 0; Cells & own : data) {
            own.fill(job);
            const Borrowed borrowed{reinterpret_cast<std::byte*>(own.data()), true, true};
            jobs.push_back({{.program = programs_[job / 64 % programs_.size()],
                             .buffers = {{"own", {}, sizeof own, borrowed}, {"shared", {}, sizeof own, shared_, true}},
                             .steps = {make_launch(job)},
                             .device = "gpu"}});
            ++job;
        }
        std::size_t fused = 0;
        for (const auto& handle : executor_.submit(std::move(jobs))) {
            const Outcome& outcome = handle->wait();
            EXPECT_EQ(outcome.error, "");
            fused += outcome.timing.fused ? 1 : 0;
            batched_ += outcome.timing.batched ? 1 : 0;
        }
        for (int job = 0; const Cells& own : data) {
            Cells right{};
            for (int cell = 0; int& value : right) value = expected(job, cell++);
            EXPECT_EQ(own, right) << "job " << job;
            if (HasFailure()) break;
            ++job;
        }
        return fused;
    }

    /// No job waits for the wrapper's program, so the waves go on until it is built.
    void expect_fusion(const MakeLaunch& make_launch, const Expected& expected) {
        constexpr int most_waves = 5000;
        for (int wave = 0; wave < most_waves && !HasFailure(); ++wave) {
            if (run_wave(make_launch, expected) > jobs_in_wave / 2) return;
        }
        FAIL() << "the launches were never merged";
    }

    /// A device builds wrappers in turn. So once a later kernel is fused, this one would be too if it could.
    void expect_no_fusion(const MakeLaunch& make_launch, const Expected& expected) {
        const auto run_batches = [&] {
            constexpr std::size_t more_than_a_wrapper_needs = 3 * jobs_in_wave;
            batched_ = 0;
            for (int wave = 0; wave < 100 && batched_ < more_than_a_wrapper_needs && !HasFailure(); ++wave)
                EXPECT_EQ(run_wave(make_launch, expected), 0);
            EXPECT_GE(batched_, more_than_a_wrapper_needs);
        };
        run_batches();
        const auto programs = programs_;
        compile(adding_one);
        expect_fusion(with_no_local_size, [](int job, int) { return job + 1; });
        programs_ = programs;
        run_batches();
    }

private:
    static Cells counting() {
        Cells numbers{};
        std::iota(numbers.begin(), numbers.end(), 0);
        return numbers;
    }

    const test::ScopedVariable stand_in_{"PDLB_TREAT_AS_GPU", "cpu1"};
    const Cells counting_ = counting();
    const std::shared_ptr<SharedData> shared_ =
        std::make_shared<SharedData>(std::make_shared<MemorySource>(std::as_bytes(std::span(counting_))));
    std::vector<std::shared_ptr<const ProgramSource>> programs_;
    std::size_t batched_ = 0;
    // On a slow or busy machine, measured times would make the jobs too long for a batch.
    LocalExecutor executor_{{.learn = false, .keep_history = false}};
};

NumberArgument integer(int value) {
    return {{Number(value)}};
}

TEST_F(FusedJobs, EachJobKeepsItsOwnBuffersNumbersAndStructs) {
    compile(R"(
        typedef struct { int a, b, c; } Three;
        kernel void blend(char small, global int* restrict own, int4 wide, constant int* few, Three three,
                        global const int* shared, local int* room) {
            int i = get_global_id(0), at = get_local_id(0);
            room[at] = shared[i];
            barrier(CLK_LOCAL_MEM_FENCE);
            own[i] += small + 10 * wide.w + 100 * three.c + few[3] + 1000 * room[at ^ 1];
        })");
    const auto launch = [](int job) {
        const std::array three{0, 0, job % 11};
        const auto bytes = std::as_bytes(std::span(three));
        const std::size_t group = job % 2 == 0 ? 32 : 16;
        return Launch{"blend",
                      {{cells, 1, 1}, 1},
                      {{group, 1, 1}, 1},
                      {},
                      {integer(job % 7), BufferArgument{0}, integer(job % 5), BufferArgument{1},
                       BytesArgument{{bytes.begin(), bytes.end()}}, BufferArgument{1}, LocalArgument{4 * group}}};
    };
    expect_fusion(launch, [](int job, int cell) {
        return job + job % 7 + 10 * (job % 5) + 100 * (job % 11) + 3 + 1000 * (cell + (cell % 2 == 0 ? 1 : -1));
    });
}

TEST_F(FusedJobs, JobsThatDifferOnlyInTheSignOfAZeroKeepTheirOwn) {
    compile("kernel void k(global int* a, float zero) { a[get_global_id(0)] = signbit(zero); }");
    const auto make_launch = [](int job) {
        Launch launch = with_no_local_size(job);
        launch.arguments.emplace_back(NumberArgument{{job % 2 == 0 ? 0.0 : -0.0}});
        return launch;
    };
    expect_fusion(make_launch, [](int job, int) { return job % 2; });
}

TEST_F(FusedJobs, AKernelSeesOnlyItsOwnJobsRange) {
    compile(R"(
        #define ASK(what) get_##what(2)
        kernel void ids(global int* own) {
            int beyond = ASK(global_id) + ASK(group_id) + ASK(local_id) + ASK(global_offset);
            int extents = ASK(global_size) * ASK(num_groups) * ASK(local_size);
            int cell = (get_global_id(1) - get_global_offset(1)) * get_global_size(0) + get_global_id(0);
            own[cell] += 1000 * beyond + 100 * extents + 10 * get_work_dim() + get_global_id(1);
        })");
    const auto launch = [](int job) {
        return Launch{"ids", {{12, 8, 1}, 2}, {{4, 2, 1}, 2}, {{0, std::size_t(job % 3), 0}, 2}, {BufferArgument{0}}};
    };
    expect_fusion(launch, [](int job, int cell) { return job + 120 + job % 3 + cell / 12; });
}

TEST_F(FusedJobs, AKernelThatIgnoresItsGroupNeedsNoLocalSize) {
    compile(adding_one);
    expect_fusion(with_no_local_size, [](int job, int) { return job + 1; });
}

TEST_F(FusedJobs, AKernelThatLooksAtItsGroupGetsTheOneThatItHasAlone) {
    compile("kernel void k(global int* a) { a[get_global_id(0)] = get_local_size(0); }");
    expect_fusion(with_no_local_size, [](int, int) { return int(cells); });
}

TEST_F(FusedJobs, UnlikeJobsOfOneBatchKeepTheirProgramsKernelsRangesAndMemory) {
    const std::string kernels = R"(
        #define BODY(number) \
            const int i = get_global_id(0), at = i % room; \
            first[at] = number; \
            barrier(CLK_LOCAL_MEM_FENCE); \
            second[at] = 0; \
            barrier(CLK_LOCAL_MEM_FENCE); \
            own[i] += other[i] + first[at] + 1000 * get_local_size(0);
        #define PARAMETERS global int* own, global const int* other, local int* first, local int* second, int room
        kernel void one(PARAMETERS) { BODY(BASE + 1) }
        kernel void two(PARAMETERS) { BODY(BASE + 2) })";
    compile("#define BASE 0" + kernels, "#define BASE 10" + kernels);
    enum Kind { usual, shorter, own_input, more_room, smaller_groups, kinds };
    const auto group_of = [](int job) { return job % kinds == smaller_groups ? cells / 4 : cells / 2; };
    const auto launch = [&](int job) {
        const std::size_t items = job % kinds == shorter ? cells / 2 : cells;
        const std::size_t room = job % kinds == more_room ? cells : 1;
        return Launch{(job + 32) / 64 % 2 == 0 ? "one" : "two",
                      {{items, 1, 1}, 1},
                      {{group_of(job), 1, 1}, 1},
                      {},
                      {BufferArgument{0}, BufferArgument{job % kinds == own_input ? 0U : 1U}, LocalArgument{4 * room},
                       LocalArgument{4 * room}, integer(int(room))}};
    };
    expect_fusion(launch, [&](int job, int cell) {
        if (job % kinds == shorter && cell >= int(cells) / 2) return job;
        const int number = 10 * (job / 64 % 2) + 1 + (job + 32) / 64 % 2;
        return job + (job % kinds == own_input ? job : cell) + number + 1000 * int(group_of(job));
    });
}

TEST_F(FusedJobs, AKernelThatWouldSeeTheOtherJobsRunsAlone) {
    compile("#undef get_global_size\nkernel void k(global int* a) { a[get_global_id(0)] += get_global_size(2); }");
    expect_no_fusion(with_no_local_size, [](int job, int) { return job + 1; });
}

TEST_F(FusedJobs, JobsRunOneByOneIfTheWrapperDoesNotCompile) {
    compile(
        "int pdlb_job(int x) { return 2 * x; } kernel void twice(global int* a) { a[get_global_id(0)] *= pdlb_job(1); "
        "}");
    expect_no_fusion(
        [](int) {
            return Launch{"twice", {{cells, 1, 1}, 1}, {}, {}, {BufferArgument{0}}};
        },
        [](int job, int) { return 2 * job; });
}

TEST(Fusion, TakesNoKernelThatCouldTellItIsFused) {
    const auto suits = [](const std::string& code) {
        const auto program = assemble_program({.parts = {{"k.cl", code}}, .options = "-cl-std=CL2.0"});
        return kernel::Fusion::suits(
            kernel::Analyzer(Home{}).analyze(std::array{program.get()}).at(0)->kernels.at(0).signature);
    };
    EXPECT_TRUE(suits("/* get_global_linear_id */ kernel void k(global int* a) { local int l[4]; *a = l[*a]; }"));
    EXPECT_FALSE(suits("#define ID(how) get_global_##how()\nkernel void k(global int* a) { a[ID(linear_id)] = 1; }"));
    EXPECT_FALSE(suits("#define get_group_id(d) get_group_id(d)\nkernel void k(global int* a) { *a = 1; }"));
    EXPECT_FALSE(suits("#define K kernel void k(global int* a) { local int l[4]; *a = l[*a]; }\nK"));
    EXPECT_FALSE(suits("int vendors_id(void); kernel void k(global int* a) { a[vendors_id()] = 1; }"));
    EXPECT_FALSE(suits("kernel void k(global int* a, read_only image2d_t image) { *a = 1; }"));
    EXPECT_FALSE(suits("global int calls; kernel void k(global int* a) { *a = ++calls; }"));
    EXPECT_FALSE(kernel::Fusion::suits(
        {.parameters = {{"of_unknown_size"}}, .work_item_functions = std::vector<std::string>(), .is_callable = true}));
}

TEST(Fusion, TakesOnlyAJobWhoseOneStepIsALaunchOfAtMostTwoDimensions) {
    const auto is_taken = [](std::size_t dimensions, std::size_t launches, const std::vector<Argument>& arguments = {},
                             Steps steps = {}) {
        steps.insert(steps.end(), launches, Launch{"k", {{4, 4, 4}, dimensions}, {}, {}, arguments});
        const JobSpec job{.program = assemble_program({}), .buffers = {{.bytes = 4}}, .steps = std::move(steps)};
        return kernel::Fusion::only_launch(trace_steps(job)) != nullptr;
    };
    EXPECT_TRUE(is_taken(2, 1));
    EXPECT_FALSE(is_taken(3, 1));
    EXPECT_FALSE(is_taken(1, 2));
    EXPECT_FALSE(is_taken(1, 0));
    EXPECT_FALSE(is_taken(1, 1, {NullArgument{}}));
    EXPECT_FALSE(is_taken(1, 1, {}, {FillStep{0, 0, 4, {std::byte{1}}}}));
}

}  // namespace
}  // namespace pdlb::runtime
