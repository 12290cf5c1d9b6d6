#include <future>
#include <numeric>

#include "common/scratch.hpp"
#include "device/opencl/driver_gate.hpp"
#include "device/opencl/streaming_source.hpp"
#include "device/opencl/transfer_queue.hpp"

namespace pdlb::device {
namespace {

TEST(StreamingSource, CopiesExactlyTheBytesAskedForAtAnyAlignment) {
    std::vector<std::byte> bytes(300'000);
    for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = std::byte(at % 251 + 1);
    for (const std::size_t size : {0, 1, 16'383, 16'384, 16'447, 65'536, 299'000}) {
        for (const std::size_t shift : {0, 1, 16, 63}) {
            std::vector<std::byte> out(size + 128);
            std::vector<std::byte> expected = out;
            const std::size_t offset = bytes.size() - size;
            std::copy_n(bytes.data() + offset, size, &expected[shift]);
            StreamingSource(bytes).read(offset, std::span(out).subspan(shift, size));
            EXPECT_TRUE(out == expected) << size << " bytes at " << shift;
        }
    }
}

/// A CPU that takes a GPU's data path.
class Staging : public testing::Test {
protected:
    static FoundDevice stand_in() {
        FoundDevice found = discover_devices().back();
        found.info.kind = DeviceKind::gpu;
        found.info.shares_host_memory = false;
        found.info.lanes = 3;
        return found;
    }

    CopyPool copy_pool{2};
    DeviceContext device{stand_in(), {}, copy_pool, {}};
};

TEST_F(Staging, SlotsDoNotOverlapAndOutliveTheirNeighbours) {
    constexpr std::size_t size = StagingSlots::slot_bytes;
    std::vector<std::shared_ptr<std::byte>> slots;
    while (slots.size() < 8) {
        slots.push_back(device.staging_slots.take());
        std::fill_n(slots.back().get(), size, std::byte(slots.size()));
    }
    for (; !slots.empty(); slots.pop_back())
        EXPECT_EQ(std::count(slots.back().get(), slots.back().get() + size, std::byte(slots.size())), size);
}

TEST_F(Staging, AHostFenceShowsOnlyWhatHasRun) {
    const cl::CommandQueue queue(device.context, device.device);
    const std::unique_ptr<HostFence> fence = HostFence::create(device.context, device.device);
    const std::uint64_t first = fence->enqueue(queue);
    cl::UserEvent gate(device.context);
    const std::vector<cl::Event> gates{gate};
    queue.enqueueBarrierWithWaitList(&gates);
    const std::uint64_t second = fence->enqueue(queue);
    EXPECT_FALSE(fence->wait(second));
    gate.setStatus(CL_COMPLETE);
    queue.finish();
    EXPECT_TRUE(fence->wait(first) && fence->wait(second));
}

TEST_F(Staging, TransfersFollowCommandsWhetherOrNotLongJobsComeAndGo) {
    TransferQueue transfers(device);
    const std::shared_ptr<DeviceBuffer> buffer = device.memory.allocate(1024);
    std::array<std::array<std::byte, 1024>, 12> seen{};
    for (std::size_t round = 0; round < seen.size(); ++round) {
        device.long_jobs = round / 2 % 2;
        transfers.fill(*buffer, 0, 1024, std::array{std::byte(round + 1)});
        transfers.end_round();
        transfers.download(*buffer, 0, seen.at(round));
    }
    transfers.drain();
    for (std::size_t round = 0; round < seen.size(); ++round)
        EXPECT_THAT(seen.at(round), testing::Each(std::byte(round + 1)));
}

TEST(DriverGate, LetsALanePassACallThatBlocks) {
    DriverGate gate(true);
    const DriverGate::Turn blocked(gate);
    auto other = std::async(std::launch::async, [&] { const DriverGate::Turn turn(gate, DriverGate::Urgency::low); });
    EXPECT_EQ(other.wait_for(std::chrono::minutes(1)), std::future_status::ready);
}

TEST(DriverGate, KeepsRunsOfLaunchesApart) {
    DriverGate gate(true);
    int launches = 0;
    const auto launch = [&] {
        for (int run = 0; run < 500; ++run) {
            const std::lock_guard lock(gate);
            const int before = launches;
            std::this_thread::yield();
            launches = before + 1;
        }
    };
    std::array lanes{std::async(std::launch::async, launch), std::async(std::launch::async, launch)};
    for (auto& lane : lanes) lane.get();
    EXPECT_EQ(launches, 1000);
}

}  // namespace
}  // namespace pdlb::device
