#include <fmt/core.h>

#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using kernel::Rounding;
using kernel::TuningFacts;
using Bodies = std::vector<std::string>;

/// The facts of a kernel with each body. They share a program, which saves runs of pdlb-features.
std::vector<TuningFacts> facts_of(const Bodies& bodies, std::string code = "", const std::string& options = "") {
    code += "constant float table[] = {3, 5};\nfloat times(float x, float y) { return x * y; }\n";
    for (std::size_t index = 0; index < bodies.size(); ++index) {
        code += fmt::format(
            "kernel void k{}(global float* a, global float* b, global float* c, global int* p, int n, int m, float s) "
            "{{\nconst int i = get_global_id(0);\n{}\n}}\n",
            index, bodies[index]);
    }
    const kernel::ProgramAnalysis analysis = analyzed_program(code, options);
    EXPECT_EQ(analysis.kernels.size(), bodies.size()) << analysis.error;
    std::vector<TuningFacts> facts;
    facts.reserve(analysis.kernels.size());
    for (const kernel::KernelAnalysis& kernel : analysis.kernels) facts.push_back(kernel.tuning);
    return facts;
}

template <class Facts>
void expect_flag(bool Facts::*flag, const Bodies& with, const Bodies& without) {
    Bodies bodies = with;
    bodies.insert(bodies.end(), without.begin(), without.end());
    const std::vector<TuningFacts> facts = facts_of(bodies);
    for (std::size_t index = 0; index < facts.size(); ++index) {
        if constexpr (std::is_same_v<Facts, Rounding>) {
            EXPECT_EQ(facts[index].rounding.*flag, index < with.size()) << bodies[index];
        } else {
            EXPECT_EQ(facts[index].*flag, index < with.size()) << bodies[index];
        }
    }
}

TEST(TuningFacts, AtomicsFencesAndOutputShowTheOrderOfWorkItems) {
    expect_flag(&TuningFacts::is_order_free, {"a[i] = b[i];", "a[i] = 1; barrier(CLK_GLOBAL_MEM_FENCE);"},
                {"atomic_inc(p);", "a[i] = *(volatile global float*)b;", "mem_fence(CLK_GLOBAL_MEM_FENCE);",
                 "printf(\"%d\", i);", "void elsewhere(void); elsewhere();", "__asm__(\"\");"});
}

TEST(TuningFacts, RestrictNeedsNoBarrierAndPointersThatCanBeFollowed) {
    expect_flag(&TuningFacts::may_restrict, {"a[i] = b[i];", "(n > 0 ? a : b)[i] = 1;", "vstore4(vload4(i, b), i, a);"},
                {"barrier(CLK_GLOBAL_MEM_FENCE);", "*(global float*)((ulong)a + 4 * i) = 1;", "p[i] = a - b;",
                 "global float* both[] = {a, b}; both[n][i] = 1;", "atomic_inc(p);",
                 "local float l[4]; event_t e = async_work_group_copy(l, a, 4, 0); wait_group_events(1, &e);"});
}

TEST(TuningFacts, AliasingBindsALoopThatStoresToOneBufferAndUsesAnother) {
    expect_flag(&TuningFacts::is_bound_by_aliasing, {"for (int j = 0; j < n; ++j) a[i] += b[j];"},
                {"a[i] += b[i];", "for (int j = 0; j < n; ++j) a[i] += s;",
                 "for (int j = 0; j < n; ++j) s += b[j] * c[j]; a[i] = s;"});
    expect_flag(&TuningFacts::has_loops, {"while (n-- > 0) a[i] += 1;"}, {"do { a[i] = 1; } while (0);"});
}

TEST(TuningFacts, OnlyAPlainInnermostLoopOverMemoryIsUnrolled) {
    const Bodies bodies{"for (int k = 0; k < m; ++k) for (int j = 0; j < n; ++j) a[i] += fabs(b[j]);",
                        "for (int j = 0; j < n; ++j) s += j; a[i] = s;",
                        "for (int j = 0; j < n; ++j) a[i] += times(b[j], s);",
                        "\n#pragma unroll 2\nfor (int j = 0; j < n; ++j) a[i] += b[j];", "EACH(j) a[i] += b[j];"};
    const auto facts = facts_of(bodies, "#define EACH(j) for (int j = 0; j < n; ++j)\n");
    for (std::size_t index = 0; index < facts.size(); ++index)
        EXPECT_THAT(facts[index].short_loops, testing::SizeIs(index == 0 ? 1 : 0)) << bodies[index];
}

TEST(TuningFacts, AnIntegerIsFixableIfItIsUsedButNeitherConvertedNorStored) {
    const auto facts = facts_of(
        {"a[i * n + m] = s;", "a[n] = 1;", "a[n] = m;", "a[n] = as_float(m);", "p[n] = m;", "a[n] = pown(s, m);"});
    EXPECT_THAT(facts.at(0).specializable, testing::ElementsAre(4, 5));
    for (std::size_t index = 1; index < facts.size(); ++index)
        EXPECT_THAT(facts[index].specializable, testing::ElementsAre(4)) << index;
}

TEST(Rounding, OnlyOperationsOnFloatsCount) {
    expect_flag(&Rounding::has_floats, {"a[i] += 1;", "p[i] = a[i];", "p[i] = a[i] < s;", "a[i] = fabs(s);"},
                {"a[i] = b[i];", "p[i] *= n;", "p[i] = min(n, m);", "a[i] = n;"});
    expect_flag(&Rounding::has_approximations, {"a[i] = sin(s);", "a[i] = mad(s, s, s);", "a[i] = native_sqrt(s);"},
                {"a[i] = sqrt(s);", "a[i] = fma(s, s, s);", "a[i] = floor(s) / s;"});
}

TEST(Rounding, AProductIsLooseIfItMayReachASumInAnotherExpression) {
    expect_flag(
        &Rounding::has_loose_products,
        {"float t = b[i] * s; a[i] = t + c[i];", "a[i] = times(b[i], s) + c[i];", "a[i] *= s; a[i] += b[i];",
         "for (int j = 0; j < n; ++j) { c[i] = a[i] + s; a[i] = b[j] * s; }", "a[i] = b[i] / s + c[i];",
         "a[i] = (n > 0 ? b[i] * s : s) + c[i];", "a[i] = exp(s) + b[i];", "a[i] = exp(b[i] * s);",
         "a[i] = b[i] / sqrt(s);", "float t = b[i] * s; a[i] = t * 1.0f + c[i];", "a[i] = -(b[i] * s) + c[i];",
         "a[i] = b[i] * s + c[i] * s + s;", "float2 v = (float2)(b[i] * s, s); a[i] = v.x + s;",
         "vstore2(vload2(i, b) * s, i, c); a[i] = c[2 * i] + s;", "c[i] = 0; float t = b[i] * s - c[i]; a[i] = t + s;",
         "c[i] = 0; float t = b[i] * s + -c[i]; a[i] = t + s;"},
        {"a[i] = b[i] * s + c[i];", "a[i] = b[i] * s + c[i] * s;", "a[i] = b[i] * s + c[i] + s;",
         "a[i] = 0; for (int j = 0; j < n; ++j) a[i] += s * b[j] * c[j];", "a[i] = (b[i] + c[i]) * s;",
         "a[i] *= s; for (int j = 0; j < n; ++j) a[i] += b[j] * c[j];", "a[i] = b[i] * s; c[i] += s;",
         "c[i] = a[i] + s; a[i] = b[i] * s;", "a[i] = sqrt(b[i] / s);"});
}

TEST(Rounding, AConstantIsLatentIfOnlySomeFormsOfAKernelMaySeeIt) {
    expect_flag(
        &Rounding::has_latent_constants,
        {"c[i] = 3; a[i] = b[i] / c[i];", "a[i] = b[i] / (n + 1);", "a[i] = b[i] / table[n];",
         "a[i] = sqrt(n > 0 ? 3.0f : s);", "a[i] = (i % 2) * 0.1f + b[i];", "a[i] = -((i % 2) * 0.1f) + b[i];",
         "float t = 3; for (int j = 0; j < n; ++j) { a[i] /= t; t = b[j]; }", "a[i] = pown(b[i], n + m);",
         "c[i] = 0; a[i] = acos(c[i]);", "((global int*)c)[i] = n + m; a[i] = b[i] / c[i];",
         "a[i] = b[i] / as_float(n + m);", "if (b[i] == 3) { c[i] = s; a[i] = s / b[i]; }",
         "global double* d = (global double*)c; d[i] = s; a[i] = d[i] / b[i];"},
        {"a[i] = b[i] / 3;", "a[i] = b[i] / n;", "a[i] = b[i] / s;", "c[i] = 3; a[i] = b[i] * c[i] + s;",
         "a[i] = b[i] + i;", "a[i] = pown(b[i], 3);", "a[i] = pown(b[i], n);", "if (b[i] != 0) a[i] = s / b[i];",
         "a[i] = 0; for (int j = 0; j < n; ++j) a[i] += b[j]; a[i] /= s;", "a[i] = b[i] / c[i]; c[i] = 3;"});
}

TEST(Rounding, AConversionOutsideTheRangeOfItsTypeDependsOnTheInstructions) {
    expect_flag(&Rounding::has_approximations,
                {"p[i] = (uchar)s;", "p[i] = (short)s;", "p[i] = (uint)s;", "p[i] = convert_uint_rte(s);",
                 "p[i] = convert_char2((float2)(s)).y;"},
                {"p[i] = s;", "p[i] = (uchar)(int)s;", "p[i] = convert_uchar_sat(s);", "p[i] = convert_uchar(n) + s;"});
    expect_flag(&Rounding::has_latent_constants, {"p[i] = (n + m) * 1e9f;", "p[i] = (uchar)s;"},
                {"p[i] = (n + m) * s;", "p[i] = (uint)s;"});
}

TEST(Rounding, NothingIsProvenOfRelaxedArithmetic) {
    const Bodies sum{"a[i] = b[i] + s;"};
    EXPECT_FALSE(facts_of(sum, "", "-cl-std=CL1.2 -w").at(0).rounding.has_latent_constants);
    for (const char* option : {"-cl-fast-relaxed-math", "-cl-mad-enable", "-cl-denorms-are-zero"})
        EXPECT_TRUE(facts_of(sum, "", option).at(0).rounding.has_latent_constants) << option;
    for (const char* pragma : {"#pragma clang fp contract(fast)\n", "#pragma clang  fp reassociate(on)\n"})
        EXPECT_TRUE(facts_of(sum, pragma).at(0).rounding.has_latent_constants) << pragma;
}

TEST(Rounding, AProductThatTheFrontEndMayNotContractIsLoose) {
    const auto facts = facts_of({"a[i] = b[i] * s + c[i];", "a[i] = b[i] + s;"}, "#pragma OPENCL FP_CONTRACT OFF\n");
    EXPECT_TRUE(facts.at(0).rounding.has_loose_products);
    EXPECT_FALSE(facts.at(0).rounding.has_latent_constants);
    EXPECT_FALSE(facts.at(1).rounding.has_loose_products);
}

}  // namespace
}  // namespace pdlb::test
