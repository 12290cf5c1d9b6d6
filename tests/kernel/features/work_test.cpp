#include <cmath>

#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

TEST(Work, OperationsAreCountedByKindAndByComponent) {
    const LaunchWork work = work_of(kernel_with(R"(
        float4 v = vload4(id, b);
        vstore4(mad(v, v, v) / exp(v), id, a);
        a[0] = native_sin(b[0]);
        ((global int*)a)[1] = index[0] % n;
        ((global double*)a)[1] += 3;)"),
                                    5);
    EXPECT_EQ(work.float_ops, 8);
    EXPECT_EQ(work.float_divisions, 4);
    EXPECT_EQ(work.special_ops, 9);
    EXPECT_EQ(work.int_divisions, 1);
    EXPECT_EQ(work.double_ops, 1);
    EXPECT_DOUBLE_EQ(work.vector_share, 20 / work.operations);
    EXPECT_EQ(work.loop_share, 0);
}

TEST(Work, WhatADriverWouldHoistOrDropIsNotCounted) {
    const LaunchWork work =
        work_of(kernel_with("float unused = sin(b[0]); for (int i = 0; i < n; ++i) a[i] = sqrt((float)id);"), 100);
    EXPECT_EQ(work.special_ops, 1);
    EXPECT_EQ(work.loads.all.count, 0);
}

TEST(Work, ARangeCheckIdlesWorkItemsButIsNoDivergence) {
    const KernelAnalysis kernel = kernel_with("if (id < n) for (int i = 0; i < 100; ++i) a[id] += b[i];");
    EXPECT_DOUBLE_EQ(work_of(kernel, 4096).active_fraction, 1);
    const LaunchWork quarter = work_of(kernel, 1024);
    EXPECT_DOUBLE_EQ(quarter.active_fraction, 0.25);
    EXPECT_THAT(quarter.busiest_operations, Within(0.02, 4 * quarter.operations));
    EXPECT_EQ(quarter.divergent_share, 0);
}

TEST(Work, HalfOfATriangleIsActive) {
    const KernelAnalysis kernel = kernel_with("if (id <= get_global_id(1)) for (int i = 0; i < n; ++i) a[id] += b[i];");
    EXPECT_THAT(work_of(kernel, 100, extent({1024, 1024}), extent({16, 16})).active_fraction, Within(0.05, 0.5));
}

TEST(Work, WhatOnePassOfManyDoesIsNotCountedForTheOthers) {
    const std::string rare = "for (int i = 0; i < n; ++i) a[id] += b[i];";
    const auto iterations = [](const std::string& body) {
        return work_of(kernel_with("for (int k = 0; k < n; ++k) { a[k] += b[id]; " + body + " }"), 1024, extent({1024}))
            .loop_iterations;
    };
    EXPECT_LE(iterations("if (k == id) " + rare), 2 * 1024);
    EXPECT_LE(iterations("for (int j = 0; j < n; ++j) { a[j] += b[k]; if (j == k) " + rare + " }"), 3 * 1024 * 1024);
}

TEST(Work, ALoopThatMostOfAWarpSkipsTogetherIsNoDivergence) {
    EXPECT_EQ(work_of(kernel_with("for (int i = id; i < n; ++i) a[id] += b[i];"), 1000).divergent_share, 0);
}

TEST(Work, BranchesOnParityOrOnDataDivergeAndUniformOnesDoNot) {
    const auto under = [](const std::string& condition) {
        return work_of(kernel_with("if (" + condition + ") for (int i = 0; i < 100; ++i) a[id] += b[i];"), 1);
    };
    for (const std::string condition : {"id % 2 == 0", "b[id] > 0"}) {
        const LaunchWork work = under(condition);
        EXPECT_GT(work.divergent_share, 0.9) << condition;
        EXPECT_THAT(work.loop_iterations, Within(0.26, 50)) << condition;
    }
    EXPECT_EQ(under("b[n] > 0").divergent_share, 0);
    EXPECT_EQ(under("get_group_id(0) % 2 == 0").divergent_share, 0);
}

TEST(Work, BarriersAndLocalMemoryAreCounted) {
    const KernelAnalysis kernel = analyzed(R"(
        kernel void other(global float* a) { local float unrelated[999]; unrelated[(int)a[0]] = 1; a[0] = unrelated[1]; }
        kernel void k(global float* a, local float* extra) {
            local float tile[256];
            for (int i = 0; i < 10; ++i) {
                tile[get_local_id(0)] = a[i];
                barrier(CLK_LOCAL_MEM_FENCE);
                a[i] = tile[i] + extra[i];
            }
        })");
    const LaunchWork work =
        launch_work(kernel, {"k", extent({512}), extent({256}), {}, {BufferArgument{}, LocalArgument{100}}});
    EXPECT_EQ(work.barriers, 10);
    EXPECT_EQ(work.local_accesses, 30);
    EXPECT_EQ(work.local_bytes, 1124);
    EXPECT_GT(work.barrier_loop_share, 0.95);
}

TEST(Work, AtomicsOnOneAddressAreContended) {
    const LaunchWork work = work_of(kernel_with(R"(
        local int bins[16];
        atomic_inc((global int*)a);
        atomic_add((global int*)a + id, 2);
        atomic_inc(&bins[index[id]]);)"),
                                    1);
    EXPECT_EQ(work.global_atomics, 2);
    EXPECT_EQ(work.local_atomics, 1);
    EXPECT_EQ(work.contended_atomics, 1);
}

TEST(Work, OnlyPrivateArraysThatCannotBeRegistersCost) {
    const auto accesses = [](const std::string& size) {
        return work_of(kernel_with("float t[" + size + "]; for (int i = 0; i < 8; ++i) t[i] = b[i]; a[id] = t[n];"), 1)
            .private_accesses;
    };
    EXPECT_EQ(accesses("8"), 0);
    EXPECT_EQ(accesses("800"), 9);
}

TEST(Work, ASumIsAChainInARegisterOrInMemoryAndAMapIsNot) {
    const auto chained = [](const std::string& statement) {
        return work_of(kernel_with("float s = 1; for (int i = 0; i < n; ++i) " + statement + "; a[0] = s;"), 100)
            .chained_ops;
    };
    EXPECT_EQ(chained("s += b[i] * b[i]"), 100);
    EXPECT_EQ(chained("a[id] += b[i]"), 100);
    EXPECT_EQ(chained("s = sqrt(s * s + b[i])"), 200);
    EXPECT_EQ(chained("a[i] += b[i]"), 0);
}

TEST(Work, AnEmptyLaunchDoesNothingAndAVastOneStaysFinite) {
    const KernelAnalysis kernel = kernel_with("for (int i = id; i < n; ++i) a[(size_t)i * id] += 1;");
    EXPECT_EQ(work_of(kernel, 10, extent({0})).operations, 0);
    const std::size_t vast = std::size_t{1} << 63U;
    const LaunchWork work = work_of(kernel, 1e300L, extent({vast, vast, vast}), {});
    EXPECT_TRUE(std::isfinite(work.operations + work.footprint_bytes + work.stores.conflict_lines));
    EXPECT_GT(work.operations, 0);
}

}  // namespace
}  // namespace pdlb::test
