#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

TEST(Accesses, AreSplitByTheStrideBetweenWorkItems) {
    const LaunchWork work = work_of(kernel_with("a[id] = b[n] + b[4095 - id] + b[id * n] + b[index[id]];"), 100);
    EXPECT_EQ(work.loads.same.count, 1);
    EXPECT_EQ(work.loads.unit.count, 2);
    EXPECT_EQ(work.loads.strided.count, 1);
    EXPECT_EQ(work.loads.irregular.count, 1);
    EXPECT_EQ(work.loads.outside_loops.bytes, 20);
    EXPECT_EQ(work.loads.sectors * 32, 1 + 4 + 4 + 32 + 32);
    EXPECT_EQ(work.stores.unit.bytes, 4);
}

TEST(Accesses, AStrideComesFromTheRealArguments) {
    const KernelAnalysis kernel = kernel_with("a[id * n] = 1;");
    EXPECT_EQ(work_of(kernel, 0).stores.same.count, 1);
    EXPECT_EQ(work_of(kernel, 1).stores.unit.count, 1);
    EXPECT_EQ(work_of(kernel, 2).stores.strided.count, 1);
}

TEST(Accesses, AMatrixProductWalksOneRowAndOneColumn) {
    const KernelAnalysis kernel = kernel_with(R"(
        const int row = get_global_id(1);
        global const float* c = (global const float*)index;
        float sum = 0;
        for (int i = 0; i < n; ++i) sum += b[row * n + i] * c[i * n + id];
        a[row * n + id] = sum;)");
    const LaunchWork work = work_of(kernel, 1024, extent({1024, 1024}), extent({32, 8}));
    EXPECT_DOUBLE_EQ(work.float_ops, 2048);
    EXPECT_DOUBLE_EQ(work.loads.same.count, 1024);
    EXPECT_DOUBLE_EQ(work.loads.unit.count, 1024);
    EXPECT_DOUBLE_EQ(work.loads.loop_unit.count, 1024);
    EXPECT_DOUBLE_EQ(work.loads.loop_strided.count, 1024);
    EXPECT_DOUBLE_EQ(work.loads.cache_lines, 1024 + 64);
    EXPECT_DOUBLE_EQ(work.loads.far_lines, 1024);
    EXPECT_DOUBLE_EQ(work.loads.conflict_lines, 1024);
    EXPECT_DOUBLE_EQ(work.footprint_bytes, 3 * 4 * 1024 * 1024);
    EXPECT_EQ(work_of(kernel, 1056, extent({1056, 1056}), extent({32, 8})).loads.conflict_lines, 0);
}

TEST(Accesses, DataThatAllShareOrThatStaysPutDoesNotHideAStride) {
    const LaunchWork rows = work_of(kernel_with("for (int i = 0; i < n; ++i) a[index[i] * n + id] = 1;"), 100);
    EXPECT_EQ(rows.stores.unit.count, 100);
    EXPECT_EQ(rows.stores.loop_irregular.count, 100);

    const LaunchWork runs =
        work_of(kernel_with("int start = index[id]; for (int i = 0; i < n; ++i) a[start + i] = 1;"), 100);
    EXPECT_EQ(runs.stores.irregular.count, 100);
    EXPECT_EQ(runs.stores.loop_unit.count, 100);
}

TEST(Accesses, TheFootprintCountsEachElementOnce) {
    EXPECT_THAT(work_of(kernel_with("a[2 * id] += 1; a[2 * id + 1] += 2;"), 1).footprint_bytes, Within(0.01, 4096 * 8));
    EXPECT_THAT(work_of(kernel_with("a[id] = b[id] + b[id + 1];"), 1).footprint_bytes, Within(0.01, 4096 * 8));
    EXPECT_THAT(work_of(kernel_with("a[id * n] += 1;"), 100).footprint_bytes, Within(0.01, 4096 * 4));
}

TEST(Accesses, AHashedIndexIsIrregular) {
    EXPECT_EQ(work_of(kernel_with("a[(id * 2654435761u) % n] = 1;"), 4096).stores.irregular.count, 1);
}

TEST(Accesses, NeighboursInOneLineFetchItOnce) {
    const LaunchWork work = work_of(kernel_with("a[id] = b[id * 16] + b[id * 16 + 1] + b[id * 16 + 2];"), 1);
    EXPECT_EQ(work.loads.all.count, 3);
    EXPECT_EQ(work.loads.cache_lines, 1);
}

TEST(Accesses, VectorsImagesAndGroupCopiesMoveTheirBytes) {
    const KernelAnalysis kernel = analyzed(R"(
        kernel void k(global float* a, global const float* b, read_only image2d_t image, int n) {
            local float tile[1024];
            async_work_group_copy(tile, b, n, 0);
            const int2 at = (int2)(get_global_id(0), get_global_id(1));
            vstore4(read_imagef(image, at + (int2)(1, 0)), at.x, a);
        })");
    const LaunchWork work = work_of(kernel, 1024);
    EXPECT_EQ(work.stores.unit.bytes, 16);
    EXPECT_EQ(work.loads.unit.count, 4 + 1);
    EXPECT_EQ(work.local_accesses, 4);
}

}  // namespace
}  // namespace pdlb::test
