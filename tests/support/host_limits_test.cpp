#include "support/host_limits.hpp"

#include "common/scratch.hpp"

namespace pdlb::inline support {
namespace {

TEST(HostLimits, AreTheTightestOnTheWayToTheRootInVersion2) {
    const test::Scratch root;
    root.write("batch/cpu.max", "250000 100000\n");
    root.write("batch/memory.max", "max\n");
    root.write("batch/job/cpu.max", "max 100000\n");
    root.write("batch/job/memory.max", "4096\n");
    root.write("other/memory.max", "1\n");
    const HostLimits limits = HostLimits::read(root.write("cgroup", "0::/batch/job\n"), root.path());
    EXPECT_EQ(limits.cores, 2.5);
    EXPECT_EQ(limits.memory_bytes, 4096);
}

TEST(HostLimits, AreFoundInVersion1WhereTheContainersOwnGroupIsTheRoot) {
    const test::Scratch root;
    const auto membership = root.write("cgroup", "5:memory:/docker/1f\n4:cpu,cpuacct:/docker/1f\n3:cpuset:/\n");
    root.write("cpu/cpu.cfs_period_us", "100000\n");
    root.write("cpu/cpu.cfs_quota_us", "-1\n");
    root.write("memory/memory.limit_in_bytes", "9223372036854771712\n");
    EXPECT_EQ(HostLimits::read(membership, root.path()).cores, std::nullopt);
    EXPECT_EQ(HostLimits::read(membership, root.path()).memory_bytes, std::nullopt);
    root.write("cpu/cpu.cfs_quota_us", "50000\n");
    root.write("memory/memory.limit_in_bytes", "8192\n");
    EXPECT_EQ(HostLimits::read(membership, root.path()).cores, 0.5);
    EXPECT_EQ(HostLimits::read(membership, root.path()).memory_bytes, 8192);
}

}  // namespace
}  // namespace pdlb::inline support
