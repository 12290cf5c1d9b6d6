#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

TEST(StaticFeatures, CountTheUnoptimisedInstructionsOfALoop) {
    const StaticFeatures features =
        analyzed("kernel void k(global float* a, int n) { for (int i = 0; i < n; ++i) a[i] = a[i] / 3.0f; }").features;
    // clang-format off
    const std::array<std::uint64_t, 22> expected{
        /*returns*/ 1, /*control*/ 4, /*allocas*/ 3, /*loads*/ 8, /*stores*/ 5, /*float_mul*/ 0, /*int_mul*/ 0,
        /*float_div*/ 1, /*int_div*/ 0, /*compares*/ 1, /*float_add*/ 0, /*int_add*/ 1, /*float_sub*/ 0, /*int_sub*/ 0,
        /*calls*/ 0, /*functions*/ 1, /*blocks*/ 5, /*instructions*/ 28, /*float_ops*/ 1, /*int_ops*/ 1,
        /*loop_ops*/ 20, /*loops*/ 1};
    // clang-format on
    EXPECT_EQ(features.counts, expected);
}

TEST(StaticFeatures, AMultiplyAddIsAMultiplicationAndAnAdditionOrSubtraction) {
    for (const std::string pragma : {"", "#pragma OPENCL FP_CONTRACT ON\n"}) {
        const StaticFeatures features = analyzed(pragma + R"(kernel void k(global float* a, float x, float y) {
            a[0] = x * y + a[0];  a[1] = x * y - a[1];  a[2] = a[2] - x * y;  a[3] = -x * y + a[3]; })")
                                            .features;
        EXPECT_EQ(features[StaticFeature::float_mul], 4);
        EXPECT_EQ(features[StaticFeature::float_add], 2);
        EXPECT_EQ(features[StaticFeature::float_sub], 2);
        EXPECT_EQ(features[StaticFeature::float_ops], 8);
        EXPECT_EQ(features[StaticFeature::calls], 0);
    }
}

TEST(StaticFeatures, EachCalledFunctionCountsOnceAndOthersNotAtAll) {
    const StaticFeatures features = analyzed(R"(
        int unused(int x) { return x / 7; }
        inline int inner(int x) { return x * x; }
        static int outer(int x) { return inner(x) - inner(x + 1); }
        kernel void k(global int* a) { a[get_global_id(0)] = outer(a[0]); })")
                                        .features;
    EXPECT_EQ(features[StaticFeature::functions], 3);
    EXPECT_EQ(features[StaticFeature::returns], 3);
    EXPECT_EQ(features[StaticFeature::calls], 4);
    EXPECT_EQ(features[StaticFeature::int_mul], 1);
    EXPECT_EQ(features[StaticFeature::int_sub], 1);
    EXPECT_EQ(features[StaticFeature::int_div], 0);
}

TEST(StaticFeatures, NestedLoopsCountEachButTheirInstructionsOnce) {
    const StaticFeatures features =
        kernel_with("for (int i = 0; i < n; ++i) for (int j = 0; j < n; ++j) a[j] += 1;").features;
    EXPECT_EQ(features[StaticFeature::loops], 2);
    EXPECT_LT(features[StaticFeature::loop_ops], features[StaticFeature::instructions]);
}

}  // namespace
}  // namespace pdlb::test
