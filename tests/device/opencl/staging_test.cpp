#include <future>
#include <numeric>

#include "common/scratch.hpp"
#include "device/opencl/driver_gate.hpp"
#include "device/opencl/streaming_source.hpp"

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
