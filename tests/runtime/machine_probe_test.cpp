#include "runtime/machine_probe.hpp"

#include "common/scratch.hpp"

namespace pdlb::runtime {
namespace {

const std::vector<DeviceInfo> one_gpu{{.kind = DeviceKind::gpu, .name = "one"}};
const MachineProperties assumed;

TEST(MachineProbe, OpeningTimesAreKeptForTheSameGpuOnly) {
    const test::Scratch folder;
    const Home home{folder.path()};
    for (int run = 0; run < 10; ++run) MachineProbe(one_gpu, home).note_gpu_opening(2);
    EXPECT_NEAR(MachineProbe(one_gpu, home).properties().gpu_opening_s, 2, 0.02);
    const MachineProbe other({{.kind = DeviceKind::gpu, .name = "other"}}, home);
    EXPECT_EQ(other.properties().gpu_opening_s, assumed.gpu_opening_s);
}

TEST(MachineProbe, MeasuredTransfersReplaceTheAssumedOnesAndLeaveTheOpeningTime) {
    const test::Scratch folder;
    const Home home{folder.path()};
    device::CopyPool copy_pool(1);
    device::Device gpu(device::discover_devices().back(), home, copy_pool, {});
    MachineProbe(one_gpu, home).measure_transfers(gpu);
    const MachineProperties measured = MachineProbe(one_gpu, home).properties();
    EXPECT_THAT(measured.link_bytes_per_s, testing::AllOf(testing::Gt(0), testing::Ne(assumed.link_bytes_per_s)));
    EXPECT_NE(measured.threads_to_fill_link, assumed.threads_to_fill_link);
    EXPECT_THAT(measured.staging_efficiency, testing::AllOf(testing::Gt(0), testing::Le(1)));
    EXPECT_EQ(measured.gpu_opening_s, assumed.gpu_opening_s);
}

}  // namespace
}  // namespace pdlb::runtime
