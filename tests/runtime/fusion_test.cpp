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

/// Runs waves of tiny jobs on a GPU's data path. Buffer 0 is each job's own, and starts as its number; buffer 1 is
/// shared, and counts from 0.
class Merging : public testing::Test {
protected:
    void compile(std::string code) { program_ = assemble_program({.parts = {{"merging.cl", std::move(code)}}}); }

    /// Checks the results, and returns how many jobs were merged.
    std::size_t run_wave(const MakeLaunch& make_launch, const Expected& expected) {
        std::vector<Cells> data(jobs_in_wave);
        std::vector<Submission> jobs;
        for (int job = 0; Cells & own : data) {
            own.fill(job);
            const Borrowed borrowed{reinterpret_cast<std::byte*>(own.data()), true, true};
            jobs.push_back({{.program = program_,
                             .buffers = {{"own", {}, sizeof own, borrowed}, {"shared", {}, sizeof own, shared_, true}},
                             .steps = {make_launch(job++)},
                             .device = "gpu"}});
        }
        std::size_t fused = 0;
        for (const auto& handle : executor_.submit(std::move(jobs))) {
            const Outcome& outcome = handle->wait();
            EXPECT_EQ(outcome.error, "");
            fused += outcome.timing.fused ? 1 : 0;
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
    void expect_merging(const MakeLaunch& make_launch, const Expected& expected) {
        constexpr int most_waves = 5000;
        for (int wave = 0; wave < most_waves && !HasFailure(); ++wave) {
            if (run_wave(make_launch, expected) > jobs_in_wave / 2) return;
        }
        FAIL() << "the launches were never merged";
    }

    void expect_no_merging(const MakeLaunch& make_launch, const Expected& expected) {
        for (int wave = 0; wave < 20 && !HasFailure(); ++wave) EXPECT_EQ(run_wave(make_launch, expected), 0);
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
    std::shared_ptr<const ProgramSource> program_;
    // On a slow or busy machine, measured times would make the jobs too long for a batch.
    LocalExecutor executor_{{.learn = false, .keep_history = false}};
};

NumberArgument whole_number(int value) {
    return {{Number(value)}};
}

TEST_F(Merging, EachJobKeepsItsOwnBuffersNumbersAndStructs) {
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
                      {whole_number(job % 7), BufferArgument{0}, whole_number(job % 5), BufferArgument{1},
                       BytesArgument{{bytes.begin(), bytes.end()}}, BufferArgument{1}, LocalArgument{4 * group}}};
    };
    expect_merging(launch, [](int job, int cell) {
        return job + job % 7 + 10 * (job % 5) + 100 * (job % 11) + 3 + 1000 * (cell + (cell % 2 == 0 ? 1 : -1));
    });
}

TEST_F(Merging, AKernelSeesOnlyItsOwnJobsRange) {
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
    expect_merging(launch, [](int job, int cell) { return job + 120 + job % 3 + cell / 12; });
}

Launch with_no_local_size(int /*job*/) {
    return {"k", {{cells, 1, 1}, 1}, {}, {}, {BufferArgument{0}}};
}

TEST_F(Merging, AKernelThatIgnoresItsGroupNeedsNoLocalSize) {
    compile("kernel void k(global int* a) { a[get_global_id(0)] += 1; }");
    expect_merging(with_no_local_size, [](int job, int) { return job + 1; });
}

TEST_F(Merging, AKernelThatLooksAtItsGroupGetsTheOneThatItHasAlone) {
    compile("kernel void k(global int* a) { a[get_global_id(0)] = get_local_size(0); }");
    expect_merging(with_no_local_size, [](int, int) { return int(cells); });
}

TEST_F(Merging, JobsRunOneByOneIfTheWrapperDoesNotCompile) {
    compile(
        "int pdlb_job(int x) { return 2 * x; } kernel void twice(global int* a) { a[get_global_id(0)] *= pdlb_job(1); "
        "}");
    expect_no_merging(
        [](int) {
            return Launch{"twice", {{cells, 1, 1}, 1}, {}, {}, {BufferArgument{0}}};
        },
        [](int job, int) { return 2 * job; });
}

TEST(Fusion, TakesNoKernelThatCouldTellItIsMerged) {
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
    EXPECT_FALSE(suits("global int calls; kernel void k(global int* a) { *a = ++calls; }"));
}

TEST(Fusion, TakesOnlyAJobWhoseOneStepIsALaunchOfAtMostTwoDimensions) {
    const auto is_taken = [](std::size_t dimensions, int launches) {
        const JobSpec job{.program = assemble_program({}),
                          .steps = Steps(launches, Launch{"k", {{4, 4, 4}, dimensions}})};
        return kernel::Fusion::only_launch(trace_steps(job)) != nullptr;
    };
    EXPECT_TRUE(is_taken(2, 1));
    EXPECT_FALSE(is_taken(3, 1));
    EXPECT_FALSE(is_taken(1, 2));
    EXPECT_FALSE(is_taken(1, 0));
}

}  // namespace
}  // namespace pdlb::runtime
