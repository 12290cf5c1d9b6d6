#include <numeric>
#include <set>

#include "common/scratch.hpp"
#include "device/opencl/child_compile.hpp"
#include "device/opencl/copy_pool.hpp"
#include "device/opencl/device_memory.hpp"
#include "device/opencl/discovery.hpp"
#include "device/opencl/host_block.hpp"
#include "device/opencl/program_cache.hpp"
#include "device/opencl/work_groups.hpp"
#include "pdlb/error.hpp"

namespace pdlb::device {
namespace {

using namespace test;

/// OpenCL's loader looks for drivers once in a process, so `check` runs in a fresh one, with these registered.
void expect_with_drivers(const std::vector<std::string>& drivers, const std::function<std::string()>& check,
                         const std::string& expected) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto report = [&] {
        {
            const Scratch vendors;
            for (const std::string& driver : drivers) {
                vendors.write(std::to_string(&driver - drivers.data()) + ".icd", driver + "\n");
            }
            const ScopedVariable folder("OCL_ICD_VENDORS", vendors / "");
            std::fputs(check().c_str(), stderr);
        }
        _exit(0);
    };
    EXPECT_EXIT(report(), testing::ExitedWithCode(0), expected);
}

TEST(Discovery, SaysWhichDriverToInstallWhenThereIsNoDevice) {
    expect_with_drivers(
        {}, [] { return error_from([] { discover_devices(); }); }, "apt install pocl-opencl-icd");
}

TEST(Discovery, ACpuThatTwoPlatformsOfferCountsOnce) {
    const auto count = [] { return std::to_string(discover_devices().size()) + " devices"; };
    const ScopedVariable one_device("POCL_DEVICES", "pthread");
    expect_with_drivers({"libpocl.so.2", "libpocl.so.2"}, count, "^1 devices");
}

TEST(Discovery, FindsPciAddressesInEachVendorsOwnWay) {
    const auto addresses = [] {
        std::set<std::string> sorted;
        for (const FoundDevice& device : discover_devices()) sorted.insert(device.info.pci_address);
        return testing::PrintToString(sorted);
    };
    expect_with_drivers({PDLB_BINARY_DIR "/tests/libfake_driver.so"}, addresses, "0000:03:00.0.*0000:c3:00.0");
}

TEST(Discovery, LeavesTheListOfDriversWholeForChildProcesses) {
    const auto drivers = [] {
        const ScopedVariable given("OCL_ICD_FILENAMES", "first.so:second.so");
        discover_devices();
        return std::string(std::getenv("OCL_ICD_FILENAMES"));
    };
    expect_with_drivers({PDLB_BINARY_DIR "/tests/libfake_driver.so"}, drivers, "first.so:second.so");
}

TEST(ChildCompile, StartsNoDriverButPocl) {
    const auto compile = [] {
        const Scratch home;
        const DeviceInfo cpu = discover_devices().front().info;
        const ScopedVariable log("FAKE_DRIVER_LOG", home / "log");
        const auto source = with_text({.name = "k.cl"}, "kernel void k() {}");
        LastingCompile(cpu, {.cache = home / ""}, *source, {"1-1-1"}).wait();
        const bool is_compiled = precompiled_for(cpu, {.cache = home / ""}, *source).contains("1-1-1");
        return std::string(is_compiled && !std::filesystem::exists(home / "log") ? "alone" : "failed");
    };
    expect_with_drivers({PDLB_BINARY_DIR "/tests/libfake_driver.so", "libpocl.so.2"}, compile, "alone");
}

TEST(ChildCompile, MakesABinaryAgainOnceItHasBeenDeleted) {
    const DeviceInfo cpu = discover_devices().front().info;
    if (cpu.platform != pocl_platform) GTEST_SKIP() << "other drivers compile in the process";
    const Scratch home;
    const auto source = with_text({.name = "k.cl"}, "kernel void k() {}");
    for (int round = 0; round < 2; ++round) {
        LastingCompile(cpu, {.cache = home / ""}, *source, {"1-1-1"}, true).wait();
        EXPECT_EQ(std::filesystem::remove_all(home / "binaries-1"), 2);
    }
}

TEST(ProgramCache, SavesPoclsBinaryOnceThatPays) {
    using enum ProgramCache::Saving;
    const FoundDevice found = discover_devices().front();
    if (found.info.platform != pocl_platform) GTEST_SKIP() << "other drivers give a binary at no cost";
    const cl::Device device(found.handle);
    const cl::Context context(device);
    const auto builds_until_saved = [&](int kernels, ProgramCache::Saving saving) {
        const Scratch home;
        std::string text;
        while (kernels-- > 0) text += "kernel void k" + std::to_string(kernels) + "() {}";
        const auto source = with_text({.name = "k.cl"}, text);
        for (int builds = 1;; ++builds) {
            ProgramCache cache(context, device, found.info, {.cache = home / ""}, nullptr);
            cache.get(*source, false, saving);
            if (cache.is_stored(*source) || builds == 5) return builds;
        }
    };
    EXPECT_EQ(builds_until_saved(5, at_once), 1);
    EXPECT_EQ(builds_until_saved(5, when_it_pays), 3);
    EXPECT_EQ(builds_until_saved(1, when_it_pays), 1);
    EXPECT_EQ(builds_until_saved(1, when_built_again), 2);
}

TEST(DeviceMemory, OnlyABriefBufferTakesALargerSpareAndOnlyWithinTheSlack) {
    constexpr std::size_t mib = std::size_t{1} << 20U;
    const cl::Device device(discover_devices().front().handle);
    DeviceMemory memory(cl::Context(device), device);
    std::array{memory.allocate(4 * mib), memory.allocate(4 * mib)}.fill(nullptr);
    const auto room_of = [](const std::shared_ptr<DeviceBuffer>& it) { return it->handle().getInfo<CL_MEM_SIZE>(); };
    const auto without_slack = memory.allocate(3 * mib, true);
    EXPECT_EQ(room_of(without_slack), 3 * mib);

    memory.allow_slack(3 * mib);
    const auto lasting = memory.allocate(mib);
    auto first = memory.allocate(2 * mib, true);
    const auto second = memory.allocate(2 * mib, true);
    EXPECT_EQ(room_of(lasting), mib);
    EXPECT_EQ(room_of(first), 4 * mib);
    EXPECT_EQ(room_of(second), 2 * mib);
    first.reset();
    EXPECT_EQ(memory.spare_bytes(), 8 * mib);
    EXPECT_EQ(room_of(memory.allocate(mib, true)), 4 * mib);
}

TEST(HostBlock, FaultsJustPastAnAlignedEndAndNoticesWritesIntoItsGaps) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    const auto poke = [](const HostBlock& block, std::ptrdiff_t offset) {
        *static_cast<volatile std::byte*>(block.bytes().data() + offset) = std::byte{1};
    };
    EXPECT_DEATH(poke(HostBlock(1280), 1280), "");
    for (const std::ptrdiff_t offset : {-1, 0, 99, 100, 127}) {
        const HostBlock block(100);
        poke(block, offset);
        EXPECT_EQ(block.gaps_are_intact(), offset == 0 || offset == 99) << offset;
    }
}

TEST(HostBlock, IsZeroedAndIntactWhateverAnEarlierOneHeld) {
    for (const std::size_t size : {1000, 900, 4096, 1000}) {
        const HostBlock block(size);
        EXPECT_EQ(std::ranges::count(block.bytes(), std::byte{0}), size);
        EXPECT_TRUE(block.gaps_are_intact());
        std::memset(block.bytes().data(), 1, (size + 127) / 128 * 128);
    }
}

TEST(CopyPool, CopiesEveryPieceAndPassesOnAnError) {
    CopyPool copy_pool(4);
    std::vector<std::uint32_t> from(3'000'001);
    std::iota(from.begin(), from.end(), 0);
    std::vector<std::uint32_t> to(from.size() - 1024);
    copy_pool.read(MemorySource(std::as_bytes(std::span(from))), 4096, std::as_writable_bytes(std::span(to)));
    EXPECT_TRUE(std::ranges::equal(to, std::span(from).subspan(1024)));

    struct FailingLate : Source {
        void read(std::size_t offset, std::span<std::byte>) const override {
            if (offset > 8'000'000) throw Error("cut short");
        }
    };
    EXPECT_EQ(error_from([&] { copy_pool.read(FailingLate(), 0, std::as_writable_bytes(std::span(to))); }),
              "cut short");
}

TEST(CopyPool, MakingPagesChangesNoByte) {
    const HostBlock block((std::size_t{20} << 20U) + 100);
    const std::span<std::byte> bytes = block.bytes();
    bytes.front() = bytes.back() = std::byte{7};
    CopyPool(4).make_pages(bytes);
    EXPECT_EQ(std::ranges::count(bytes, std::byte{7}), 2);
    EXPECT_EQ(std::ranges::count(bytes, std::byte{0}), std::ssize(bytes) - 2);
    EXPECT_TRUE(block.gaps_are_intact());
}

TEST(WorkGroups, DivideTheRangeLeaveNoCoreIdleAndComeInFewSizes) {
    const auto chosen = [](std::size_t width, std::size_t height = 1, std::size_t max_items = 4096) {
        return choose_cpu_work_group({{width, height, 1}, 2}, 16, max_items).sizes[0];
    };
    EXPECT_EQ(chosen(1 << 20), 256);
    EXPECT_EQ(chosen(1 << 20, 1, 32), 16);
    EXPECT_EQ(chosen(1024), 16);
    EXPECT_EQ(chosen(1001), 1);
    EXPECT_EQ(chosen(3003, 3003), 1001);  // Large enough to be worth a compile of its own.
}

}  // namespace
}  // namespace pdlb::device
