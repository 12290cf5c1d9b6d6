#include "device/opencl/compiler_pool.hpp"

#include <csignal>
#include <fstream>

#include "common/scratch.hpp"
#include "device/opencl/discovery.hpp"
#include "device/opencl/program_cache.hpp"

namespace pdlb::device {
namespace {

class CompileServers : public testing::Test {
protected:
    /// What a program that stores `expression` gives, where VALUE is 7.
    int result_of(const std::string& expression) {
        const auto source = with_text({.name = "k.cl", .options = {"-DVALUE=7"}},
                                      "kernel void k(global int* out) { *out = " + expression + "; }");
        EXPECT_TRUE(cache.needs_compiler(*source, false));
        cl::Kernel kernel(cache.get(*source, false)->program, "k");
        EXPECT_TRUE(cache.is_stored(*source));
        EXPECT_FALSE(cache.needs_compiler(*source, false));
        int result = 0;
        const cl::Buffer out(context, CL_MEM_WRITE_ONLY, sizeof result);
        const cl::CommandQueue queue(context, device);
        kernel.setArg(0, out);
        queue.enqueueNDRangeKernel(kernel, cl::NullRange, 1);
        queue.enqueueReadBuffer(out, CL_TRUE, 0, sizeof result, &result);
        return result;
    }

    const test::Scratch home;
    const FoundDevice found = discover_devices().front();
    const cl::Device device{found.handle};
    const cl::Context context{device};
    ProgramCache cache{context, device, found.info, {.cache = home / ""}, nullptr};
};

TEST_F(CompileServers, CompileWhileTheProcessesOwnCompilerIsTaken) {
    CompilerPool::Member member(cache.compilers(), found.info);
    const CompilerPool::Turn own(cache.compilers());
    EXPECT_EQ(own.server(), nullptr);
    ASSERT_TRUE(member.join());
    EXPECT_EQ(result_of("VALUE"), 7);
    EXPECT_EQ(result_of("VALUE * 2"), 14);
}

TEST_F(CompileServers, LeaveAnErrorToTheProcessesOwnCompilerAndGoOn) {
    CompilerPool::Member member(cache.compilers(), found.info);
    ASSERT_TRUE(member.join());
    EXPECT_THAT(test::error_from([&] { result_of("unknown"); }), test::Mentions("k.cl does not compile", "'unknown'"));
    EXPECT_NE(CompilerPool::Turn(cache.compilers()).server(), nullptr);
}

TEST_F(CompileServers, OneThatDiesLosesNoProgramAndGetsNoOther) {
    CompilerPool::Member member(cache.compilers(), found.info);
    ASSERT_TRUE(member.join());
    pid_t server = 0;
    std::ifstream("/proc/thread-self/children") >> server;
    if (server == 0) GTEST_SKIP() << "this kernel does not list a thread's children";
    ASSERT_EQ(kill(server, SIGKILL), 0);
    EXPECT_EQ(result_of("VALUE + 1"), 8);
    EXPECT_EQ(CompilerPool::Turn(cache.compilers()).server(), nullptr);
}

TEST_F(CompileServers, NeverCompileWithAnotherDriver) {
    DeviceInfo other = found.info;
    other.driver += ".1";
    CompilerPool::Member member(cache.compilers(), other);
    EXPECT_FALSE(member.join());
    EXPECT_EQ(result_of("VALUE + 2"), 9);
}

TEST(CompileServerCount, FollowsTheProgramsTheCoresAndTheMemory) {
    DeviceInfo card{.platform = "NVIDIA CUDA", .memory_bytes = std::size_t{64} << 30U};
    EXPECT_EQ(compile_servers_for(0, card, 16), 0);
    EXPECT_EQ(compile_servers_for(5, card, 16), 0);
    EXPECT_GT(compile_servers_for(20, card, 16), 1);
    EXPECT_EQ(compile_servers_for(60, card, 2), 1);
    EXPECT_EQ(compile_servers_for(60, card, 1), 0);
    card.memory_bytes = std::size_t{3} << 30U;
    EXPECT_EQ(compile_servers_for(60, card, 16), 0);
    EXPECT_EQ(compile_servers_for(60, {.platform = "Another", .memory_bytes = SIZE_MAX}, 16), 0);
}

}  // namespace
}  // namespace pdlb::device
