#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

TEST(Signature, ResolvesTypedefsEnumsAndStructs) {
    const KernelSignature signature = analyzed(R"(
        typedef double real;  typedef uchar3 pixel;
        enum Mode { backward = -1, forward };
        typedef struct { char tag; float4 position; } Body;
        kernel void k(global real* a, real x, enum Mode mode, Body body, constant Body* bodies, local pixel* tile,
                      global void* raw, global float (*rows)[8]) {})")
                                          .signature;
    using enum Parameter::Kind;
    const std::vector<std::tuple<std::string, Parameter::Kind, std::string, std::size_t>> expected{
        {"a", global, "double", 8}, {"x", value, "double", 8},    {"mode", value, "int", 4},
        {"body", value, "", 32},    {"bodies", constant, "", 32}, {"tile", local, "uchar3", 4},
        {"raw", global, "", 0},     {"rows", global, "float", 4}};
    ASSERT_EQ(signature.parameters.size(), expected.size());
    for (std::size_t index = 0; index < expected.size(); ++index) {
        const Parameter& found = signature.parameters[index];
        EXPECT_EQ(std::tuple(found.name, found.kind, found.type ? found.type->name() : "", found.size),
                  expected[index]);
    }
    EXPECT_EQ(signature.parameters[3].type_name, "Body");
}

TEST(Signature, KnowsImagesAndSamplers) {
    const auto parameters =
        analyzed("kernel void k(image2d_t in, write_only image2d_t out, sampler_t how) {}").signature.parameters;
    EXPECT_EQ(parameters.at(0).kind, Parameter::Kind::image);
    EXPECT_FALSE(parameters.at(0).may_write);
    EXPECT_TRUE(parameters.at(1).may_write);
    EXPECT_EQ(parameters.at(2).kind, Parameter::Kind::sampler);
}

/// Analyses all the bodies at once, each as a kernel with these parameters.
std::vector<KernelAnalysis> kernels_of(const std::string& prelude, const std::string& parameters,
                                       const std::vector<std::string>& bodies) {
    std::string code = prelude;
    for (std::size_t index = 0; index < bodies.size(); ++index) {
        code += "\nkernel void k" + std::to_string(index) + "(" + parameters + ") { " + bodies[index] + " }";
    }
    const ProgramAnalysis analysis = analyzed_program(code);
    EXPECT_EQ(analysis.kernels.size(), bodies.size()) << analysis.error;
    return analysis.kernels;
}

void expect_may_write(bool expected, const std::vector<std::string>& bodies) {
    const auto kernels = kernels_of(R"(
        typedef struct { global float* p; int spare[9]; } View;
        float get(View* v) { return v->p[0]; }
        void put(View* v) { v->p[0] = 1; }
        float deep(global float* p, int n) { return n > 0 ? deep(p + 1, n - 1) : p[0]; }
        void wipe(global float* p, int n) { if (n > 0) wipe(p + 1, n - 1); else p[0] = 0; }
        void elsewhere(global float* p);)",
                                    "global float* p, global float* out, local float* tile, int n", bodies);
    for (std::size_t index = 0; index < kernels.size(); ++index) {
        EXPECT_EQ(kernels[index].signature.parameters[0].may_write, expected) << bodies[index];
    }
}

TEST(Signature, APointerThatIsOnlyReadIsProvenSoWithoutConst) {
    expect_may_write(false,
                     {"out[0] = p[n];", "out[0] = vload4(n, p).x;", "View v; v.p = p; out[0] = get(&v);",
                      "for (global float* q = p; q < p + n; ++q) out[0] += *q;", "out[0] = deep(p, n);",
                      "async_work_group_copy(tile, p, n, 0);", "((global View*)out)[0] = ((global View*)p)[n];"});
}

TEST(Signature, EveryWayToWriteThroughAPointerIsSeen) {
    expect_may_write(true, {"p[0] = p[0];", "global const float* c = p; ((global float*)c)[0] = 1;",
                            "vstore4((float4)1, n, p);", "atomic_inc((global int*)p);", "out[0] = sincos(1.0f, p);",
                            "View v; v.p = p; put(&v);", "(n > 0 ? out : p)[0] = 1;", "wipe(p, n);", "elsewhere(p);",
                            "*(global float*)((size_t)p + 4) = 1;", "global float* both[2] = {p, out}; both[n][0] = 1;",
                            "async_work_group_copy(p, tile, n, 0);", "((global View*)p)[0] = ((global View*)out)[n];"});
}

TEST(Signature, OnlyACastAtAnUnprovenOffsetMayMisalign) {
    const std::vector<std::string> aligned{"p[n] = tile[n];",
                                           "((global float4*)p)[n] = 1;",
                                           "*(global float4*)(p + 4 * n + 8) = 1;",
                                           "vstore4((float4)1, 0, p + n); atomic_inc((global int*)p + n);",
                                           "for (global float* q = p; q < p + n; q += 3) *q = 1;",
                                           "float own[8] = {0}; own[n] = 1; p[0] = own[n + 1];"};
    const std::vector<std::string> misaligned{"*(global float4*)(p + 1) = 1;", "*(global float2*)(p + n) = 1;",
                                              "for (global float* q = p; q < p + n; q += 3) *(global float4*)q = 1;",
                                              "atomic_inc((global int*)((global char*)p + n));",
                                              "*(local float4*)(tile + n) = 1;"};
    for (const auto* bodies : {&aligned, &misaligned}) {
        const auto kernels = kernels_of("", "global float* p, local float* tile, int n", *bodies);
        for (std::size_t index = 0; index < bodies->size(); ++index)
            EXPECT_EQ(kernels.at(index).signature.may_be_misaligned, bodies == &misaligned) << (*bodies)[index];
    }
}

TEST(Signature, AlignmentFollowsCastsAndBuiltins) {
    const std::vector<std::string> bodies{"p[0] = 1;",
                                          "((global float8*)p)[0] = 1;",
                                          "vstore16((float16)1, 0, (global float*)p);",
                                          "p[0] = vloada_half8(0, (global half*)p).x;",
                                          "async_work_group_copy(tile, (global float4*)p, 4, 0);",
                                          "((global Wide*)p)[0] = ((global Wide*)p)[1];",
                                          "p[0] = table[p[1]].x + tile[0].x;"};
    const std::array expected{1U, 32U, 4U, 16U, 16U, 64U, 1U};
    const auto kernels = kernels_of("typedef struct { int16 v; char c; } Wide; constant float16 table[2] = {1, 2};",
                                    "global uchar* p, local float4* tile", bodies);
    for (std::size_t index = 0; index < kernels.size(); ++index) {
        EXPECT_EQ(kernels[index].signature.alignment, expected.at(index)) << bodies[index];
    }
}

TEST(Signature, PrivateBytesAreThoseOfArraysInTheKernelAndItsCallees) {
    const KernelSignature signature = analyzed(R"(
        float f(int i) { float t[100]; t[i] = 1; return t[i / 2]; }
        kernel void k(global float* a, int i) { int big[1000]; float x = i; big[i] = 2; a[0] = big[i / 2] + f(i) + x; })")
                                          .signature;
    EXPECT_EQ(signature.private_bytes, 4400);
}

TEST(Signature, OnlyDoublesThatAreAskedForByNameAreNeeded) {
    const std::vector<std::string> bodies{"a[0] = a[0] * 2.0 + sqrt(0.1 * a[1]) * M_PI;",
                                          R"(printf("%f %f", a[0], 1.5);)", "double sum = a[0]; a[1] = sum * sum;",
                                          "a[0] = precise(a[1]);"};
    const auto kernels = kernels_of("float precise(float x) { return (double)x * 0.1; }", "global float* a", bodies);
    for (std::size_t index = 0; index < kernels.size(); ++index) {
        EXPECT_EQ(kernels[index].signature.uses_double, index >= 2) << bodies[index];
    }
    EXPECT_TRUE(analyzed("kernel void k(global double2* a) {}").signature.uses_double);
}

}  // namespace
}  // namespace pdlb::test
