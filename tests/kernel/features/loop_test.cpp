#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

struct LoopCase {
    const char* name;
    const char* code;  ///< With n = 1000, 4,096 work-items and groups of 256.
    double steps;      ///< The mean for each work-item, worked out by hand.
    double tolerance = 1e-9;
};

class CountedLoop : public testing::TestWithParam<LoopCase> {};

TEST_P(CountedLoop, MakesItsTrueNumberOfPasses) {
    const LaunchWork work =
        work_of(kernel_with(std::string("#define STEP atomic_inc((global int*)a)\n") + GetParam().code), 1000);
    EXPECT_THAT(work.global_atomics, Within(GetParam().tolerance, GetParam().steps));
    EXPECT_EQ(work.guessed_share, 0);
}

INSTANTIATE_TEST_SUITE_P(
    Loops, CountedLoop,
    testing::Values(
        LoopCase{"Plain", "for (int i = 0; i < n; ++i) STEP;", 1000},
        LoopCase{"NeverEntered", "STEP; for (int i = 2000; i < n; ++i) STEP;", 1},
        LoopCase{"Downwards", "for (uint i = n; i-- > 0;) STEP;", 1000},
        LoopCase{"DownwardsUntilItWraps", "for (uint i = n - 1; i < n; --i) STEP;", 1000},
        LoopCase{"DoWhile", "int i = 0; do { STEP; i += 3; } while (i < n);", 334},
        LoopCase{"OverPointers", "for (global const float* p = b; p != b + n; ++p) STEP;", 1000},
        LoopCase{"SymbolicStep", "for (int i = 0; i <= 9999; i += n) STEP;", 10},
        LoopCase{"GridStride", "for (int i = id; i < n * 4096; i += get_global_size(0)) STEP;", 1000},
        LoopCase{"GroupStride", "for (size_t i = lid; i < n; i += get_local_size(0)) STEP;", 1000 / 256.0, 0.02},
        LoopCase{"Halving", "for (int s = get_local_size(0) / 2; s > 0; s /= 2) STEP;", 8},
        LoopCase{"ShiftingRight", "for (uint s = n; s != 0; s >>= 1) STEP;", 10},
        LoopCase{"Doubling", "for (int s = 1; s < n; s *= 2) STEP;", 10},
        LoopCase{"ByPowersOfTen", "for (int s = 1; s <= n; s *= 10) STEP;", 4},
        LoopCase{"OverAnExponent", "for (int e = 0; (1 << e) < n; ++e) STEP;", 10},
        LoopCase{"UpToARoot", "for (int i = 0; i * i < n; ++i) STEP;", 32},
        LoopCase{"OverFloats", "for (float t = 0; t < n; t += 0.5f) STEP;", 2000},
        LoopCase{"TwoConditions", "for (int i = 0; i < n && i * 3 < 90; i += 2) STEP;", 15, 0.07},
        LoopCase{"Break", "for (int i = 0;; ++i) { STEP; if (i >= n / 2) break; }", 501},
        LoopCase{"Continue", "for (int i = 0; i < n; ++i) { if (i % 2) continue; STEP; }", 500},
        LoopCase{"BoundFromBuiltins", "for (int i = 0; i < min(n, 50) + (int)ceil(log2((float)n)); ++i) STEP;", 60},
        LoopCase{"BoundFromABranch", "int m = 7; if (n > 10) { STEP; m = n; } for (int i = 0; i < m; ++i) STEP;", 1001},
        LoopCase{"ContinuingAnother", "int i = 0; for (; i + 64 <= n; i += 64) STEP; for (; i < n; ++i) STEP;", 55},
        LoopCase{"TriangularInTheCounter", "for (int i = 0; i < n; ++i) for (int j = 0; j <= i; ++j) STEP;", 500500,
                 0.01},
        LoopCase{"TriangularInTheId", "for (int j = id; j < 4096; ++j) STEP;", 2048.5, 0.01},
        LoopCase{"BitonicStages", "for (int s = 2; s <= 256; s <<= 1) for (int j = s / 2; j > 0; j >>= 1) STEP;", 36},
        LoopCase{"TreeReduction", "for (int s = 128; s > 0; s >>= 1) { if (lid < s) STEP; barrier(1); }", 255 / 256.0},
        LoopCase{"OnlyOneInEachGroup", "if (lid == 0) for (int i = 0; i < n; ++i) STEP;", 1000 / 256.0},
        LoopCase{"OnlyTheFirstOfAll", "if (id == 0) for (int i = 0; i < n; ++i) STEP;", 1000 / 4096.0},
        LoopCase{"Switch", "switch (n) { case 1: STEP; case 1000: STEP; case 3: STEP; break; default: a[9] = 1; }", 2}),
    [](const auto& each) { return std::string(each.param.name); });

TEST(GuessedLoop, OneBetweenBoundsFromMemoryIsShort) {
    const LaunchWork work =
        work_of(kernel_with("float s = 0; for (int j = index[id]; j < index[id + 1]; ++j) s += b[j]; a[id] = s;"), 1);
    EXPECT_EQ(work.loop_iterations, 16);
    EXPECT_GT(work.guessed_share, 0.8);
    EXPECT_GT(work.divergent_share, 0.8);
}

TEST(GuessedLoop, OneThatDataCanEndGrowsWithItsBound) {
    const KernelAnalysis kernel = kernel_with(R"(
        float z = 0; int i = 0;
        while (i < n && z < 4) { z = z * z + id * 1e-4f; ++i; }
        a[id] = i;)");
    EXPECT_THAT(work_of(kernel, 4).loop_iterations, Within(0.3, 4));
    EXPECT_THAT(work_of(kernel, 4000).loop_iterations, Within(0.05, 1000));
    EXPECT_GT(work_of(kernel, 4000).guessed_share, 0.99);
}

TEST(GuessedLoop, NestedOnesAreEachShorter) {
    const KernelAnalysis kernel = kernel_with(R"(
        for (int i = 0; i < n && b[i] > 0; ++i)
            for (int j = index[i]; j < index[i + 1]; ++j)
                for (int k = index[j]; k < index[j + 1]; ++k) atomic_inc((global int*)a);)");
    EXPECT_THAT(work_of(kernel, 4000).global_atomics, Within(0.3, 4 * 4 * 4));
}

TEST(GuessedLoop, AMissingArgumentMakesAGuessAndNoError) {
    const LaunchWork work = launch_work(kernel_with("for (int i = 0; i < n; ++i) a[i] = 1;"), {"k", extent({64})});
    EXPECT_GT(work.loop_iterations, 1);
    EXPECT_GT(work.guessed_share, 0.9);
}

TEST(GuessedLoop, AnEndlessOneIsAGuess) {
    const LaunchWork work = work_of(kernel_with("for (int i = 0; i < 10; i += n) atomic_inc((global int*)a);"), 0);
    EXPECT_EQ(work.global_atomics, 16);
    EXPECT_GT(work.guessed_share, 0.9);
}

TEST(LoopBounds, ComeFromVectorsStructsAndOffsets) {
    const KernelAnalysis kernel = analyzed(R"(
        typedef struct { float scale; int count; } Settings;
        kernel void k(global int* a, int2 size, Settings settings) {
            for (int i = 0; i < size.y * settings.count + get_global_id(0); ++i) atomic_inc(a); })");
    BytesArgument settings{std::vector<std::byte>(8)};
    encode_scalar(7, Scalar::i32, &settings.bytes[4]);
    const Launch launch{"k", extent({1}), {}, extent({100}), {BufferArgument{}, NumberArgument{{2, 3}}, settings}};
    EXPECT_EQ(launch_work(kernel, launch).global_atomics, 121);
}

}  // namespace
}  // namespace pdlb::test
