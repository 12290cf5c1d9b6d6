#include <fmt/core.h>

#include <cmath>

#include "kernel/features/analyzed.hpp"

namespace pdlb::test {
namespace {

using namespace kernel;

struct OddProgram {
    const char* name;
    const char* code;  ///< Whose kernel `k` stores to global memory.
    const char* options = "";
};

class DriversAccept : public testing::TestWithParam<OddProgram> {};

TEST_P(DriversAccept, AndSoDoWe) {
    EXPECT_GT(work_of(analyzed(GetParam().code, GetParam().options), 10).stores.all.count, 0);
}

INSTANTIATE_TEST_SUITE_P(
    Programs, DriversAccept,
    testing::Values(
        OddProgram{"IncompatiblePointers",
                   "kernel void k(global float* a) { global int* p = a; long x = p; p[0] = x; }"},
        OddProgram{"ImplicitInt", "f(int x) { return x; } kernel void k(global int* a) { const n = 3; a[0] = f(n); }"},
        OddProgram{"InlineFunctions",
                   "inline void f(global int* a) { a[0] = 1; } kernel void k(global int* a) { f(a); }"},
        OddProgram{"OtherSpellingsOfInline",
                   "__inline void f(global int* a) { a[0] = 1; } __inline__ void g(global int* a) { f(a); }"
                   "kernel void k(global int* a) { g(a); }"},
        OddProgram{
            "ExtensionPragmas",
            "#pragma OPENCL EXTENSION cl_nv_pragma_unroll : enable\n#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"
            "kernel void k(global half* a) { a[0] = 1; }"},
        OddProgram{"VendorOptions", "kernel void k(global int* a) { int unused; a[0] = N; }",
                   "-cl-nv-verbose -cl-nv-maxrregcount=32 -O3 -Werror -cl-mad-enable -cl-opt-disable -g -D N=2"},
        OddProgram{"GenericPointersWhenAskedFor", "void f(int* p) { *p = 1; } kernel void k(global int* a) { f(a); }",
                   "-cl-std=CL2.0"},
        OddProgram{"NewerOpenCLUnasked",
                   "kernel void k(global int* a) { a[get_global_linear_id()] = work_group_reduce_add(1); }"},
        OddProgram{
            "DriversMacros",
            "#if __OPENCL_VERSION__ >= 120 && __IMAGE_SUPPORT__\nkernel void k(global int* a) { a[0] = 1; }\n#endif"},
        OddProgram{
            "InlineAssembly",
            R"(kernel void k(global uint* a) { uint x; asm volatile("mov.u32 %0, %%laneid;" : "=r"(x)); a[x] = 1; })"},
        OddProgram{"Recursion",
                   "int f(int n) { return n < 2 ? n : f(n - 1) + f(n - 2); } kernel void k(global int* a) { a[0] = "
                   "f(a[1]); }"},
        OddProgram{"AKernelThatCallsAKernel",
                   "kernel void j(global int* a) { a[0] = 1; } kernel void k(global int* a) { j(a); }"},
        OddProgram{"AJumpIntoALoop",
                   "kernel void k(global int* a) { int i = 0; if (a[0]) goto in; while (i < a[1]) { a[i] = 1; in: "
                   "a[++i] = 2; } }"},
        OddProgram{"ALoopWithNoEnd", "kernel void k(volatile global int* a) { for (;;) a[0] = 1; }"},
        OddProgram{"BytesThatAreNotUtf8", "// caf\xe9\nkernel void k(global int* a) { a[0] = 1; }"}),
    [](const auto& each) { return std::string(each.param.name); });

std::string repeated(const std::string& text, int times) {
    std::string all;
    for (int time = 0; time < times; ++time) all += text;
    return all;
}

TEST(HugeKernels, CallsThatMultiplyWithoutEndAreCutShort) {
    std::string code = "float f0(float x) { return x * x + 1; }";
    for (int level = 1; level <= 40; ++level) {
        code += fmt::format("float f{0}(float x) {{ return f{1}(f{1}(x)); }}", level, level - 1);
    }
    EXPECT_GT(work_of(analyzed(code + "kernel void k(global float* a) { a[0] = f40(a[1]); }"), 1).operations, 1000);
}

TEST(HugeKernels, LongChainsOfArithmeticAndOfBranchesAreAnalysed) {
    const std::string chain = "int x = id;" + repeated("x = (x ^ n) + (x >> 3);", 2000) + "a[x] = 1;";
    EXPECT_GT(work_of(kernel_with(chain), 3).int_ops, 5000);
    const std::string exits = "int x = id;" + repeated("if (++x == n) return; a[x] = 1;", 400);
    EXPECT_THAT(work_of(kernel_with(exits), -1).stores.all.count, Within(0.01, 400));
}

TEST(HugeKernels, ADeepNestOfDependentLoopsTakesBoundedEffort) {
    std::string nest = "int i0 = id;";
    for (int depth = 1; depth <= 24; ++depth) {
        nest += fmt::format("for (int i{0} = i{1}; i{0} < 9999; i{0} += n)", depth, depth - 1);
    }
    const LaunchWork work = work_of(kernel_with(nest + "a[i24] += 1;"), 3);
    EXPECT_GT(work.operations, 1e15);
    EXPECT_TRUE(std::isfinite(work.operations));
}

}  // namespace
}  // namespace pdlb::test
