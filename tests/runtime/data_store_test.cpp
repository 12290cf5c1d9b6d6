#include "runtime/data_store.hpp"

#include <gmock/gmock.h>

#include <future>

#include "common/scratch.hpp"
#include "device/opencl/device_memory.hpp"

namespace pdlb::runtime {
namespace {

/// Two devices with room for three buffers each. All the bytes of a buffer have one value.
class DataStores : public testing::Test {
protected:
    static constexpr std::size_t size = 4096;
    using Copy = std::shared_ptr<device::DeviceBuffer>;

    static std::shared_ptr<const Source> source_of(int value) {
        const auto bytes = std::make_shared<std::vector<std::byte>>(size, std::byte(value));
        return std::make_shared<MemorySource>(*bytes, bytes);
    }
    static BufferSpec input(int value) { return {"input", {}, size, std::make_shared<SharedData>(source_of(value))}; }
    static BufferSpec unpublished() {
        const auto data = std::make_shared<SharedData>();
        return {.name = "result", .bytes = size, .contents = data, .publish = data};
    }
    /// The value of all its bytes, or -1 if they differ.
    static int value_of(const Source& source) {
        std::vector<std::byte> bytes(size);
        source.read(0, bytes);
        return bytes == std::vector(size, bytes[0]) ? int(bytes[0]) : -1;
    }

    Copy copy_of(const Source& source) {
        auto block = std::make_unique<device::HostBlock>(size);
        source.read(0, block->bytes());
        return memory_.adopt(std::move(block));
    }
    Copy find(std::size_t device, const BufferSpec& buffer) {
        return store_->find(device, buffer, [&](const Source& source) {
            ++uploads_;
            return copy_of(source);
        });
    }
    BufferSpec result_on(std::size_t device, int value) {
        BufferSpec result = unpublished();
        store_->publish(device, result, copy_of(*source_of(value)));
        return result;
    }
    void run_job_of(std::size_t device, std::size_t buffers, std::span<const device::Attempt> jobs = {}) {
        store_->reserve(device, buffers * size, jobs);
        store_->release(device, buffers * size);
    }

    const cl::Device device_{device::discover_devices().front().handle, true};
    device::DeviceMemory memory_{cl::Context(device_), device_};
    schedule::Machine machine_{{{.memory_bytes = 3 * size}, {.memory_bytes = 3 * size}}};
    std::atomic<int> uploads_ = 0;
    std::vector<std::string> warnings_;
    const std::shared_ptr<DataStore> store_ =
        std::make_shared<DataStore>(machine_, [this](const std::string& text) { warnings_.push_back(text); });
};

TEST_F(DataStores, UploadsAnInputOnceForEachDeviceHoweverManyLanesAsk) {
    const BufferSpec buffer = input(7);
    std::vector<std::future<Copy>> lanes(8);
    for (auto& lane : lanes) lane = std::async(std::launch::async, [&] { return find(0, buffer); });
    for (auto& lane : lanes) EXPECT_EQ(lane.get(), find(0, buffer));
    EXPECT_EQ(uploads_, 1);
    EXPECT_FALSE(store_->holds(1, buffer));
    EXPECT_EQ(value_of(*find(1, buffer)), 7);
    EXPECT_EQ(uploads_, 2);
}

TEST_F(DataStores, AFailedUploadLeavesNothingBehind) {
    const BufferSpec buffer = input(7);
    EXPECT_THROW(store_->find(0, buffer, [](const Source&) -> Copy { throw std::bad_alloc(); }), std::bad_alloc);
    EXPECT_FALSE(store_->holds(0, buffer));
    EXPECT_EQ(value_of(*find(0, buffer)), 7);
}

TEST_F(DataStores, ANewResultReplacesEveryOldCopy) {
    EXPECT_THAT(test::error_from([&] { find(0, unpublished()); }), test::Mentions("'result'", "has not run"));
    const BufferSpec result = result_on(0, 1);
    EXPECT_EQ(value_of(*find(1, result)), 1);
    store_->publish(result, source_of(2));
    EXPECT_EQ(value_of(*find(1, result)), 2);
    store_->publish(0, result, copy_of(*source_of(3)));
    EXPECT_EQ(value_of(*store_->source_of(result)), 3);
    EXPECT_EQ(value_of(*find(1, result)), 3);
}

TEST_F(DataStores, ACopyAndItsRoomGoWithTheLastOwnerOfTheData) {
    const BufferSpec kept = input(1);
    find(0, kept);
    const std::weak_ptr dropped = find(0, input(2));
    EXPECT_TRUE(dropped.expired());
    run_job_of(0, 2);
    EXPECT_TRUE(store_->holds(0, kept));
}

TEST_F(DataStores, EvictsTheLongestUnusedInputFirstAndAResultLast) {
    const std::array buffers{result_on(0, 1), input(2), input(3)};
    for (const int index : {1, 2, 1}) find(0, buffers[index]);
    const auto held_after_job_of = [&](std::size_t count) {
        run_job_of(0, count);
        std::string held;
        for (const BufferSpec& buffer : buffers) held += store_->holds(0, buffer) ? 'x' : '-';
        return held;
    };
    EXPECT_EQ(held_after_job_of(0), "xxx");
    EXPECT_EQ(held_after_job_of(1), "xx-");
    EXPECT_EQ(held_after_job_of(2), "x--");
    EXPECT_EQ(held_after_job_of(3), "---");
    for (int value = 0; const BufferSpec& buffer : buffers) EXPECT_EQ(value_of(*find(1, buffer)), ++value);
}

TEST_F(DataStores, KeepsWhatAJobIsUsingOrAboutToUse) {
    const JobSpec job{.buffers = {input(1)}};
    const BufferSpec in_use = input(2);
    const BufferSpec idle = input(3);
    find(0, job.buffers[0]);
    const Copy user = find(0, in_use);
    find(0, idle);
    std::array<device::Attempt, 1> attempts;
    attempts[0].job = &job;
    run_job_of(0, 3, attempts);
    EXPECT_TRUE(store_->holds(0, job.buffers[0]));
    EXPECT_TRUE(store_->holds(0, in_use));
    EXPECT_FALSE(store_->holds(0, idle));
}

TEST_F(DataStores, TheMachinesLimitEvictsFromOtherDevices) {
    machine_.memory_bytes = 2 * size;
    const BufferSpec result = result_on(1, 5);
    run_job_of(0, 1);
    EXPECT_TRUE(store_->holds(1, result));
    run_job_of(0, 2);
    EXPECT_FALSE(store_->holds(1, result));
    EXPECT_EQ(value_of(*find(0, result)), 5);
}

TEST_F(DataStores, AResultThatCannotGoToDiskStaysWithOneWarning) {
    const test::Scratch folder;
    const test::ScopedVariable no_folder("TMPDIR", folder / "absent");
    const std::array results{result_on(0, 1), result_on(0, 2)};
    run_job_of(0, 3);
    EXPECT_THAT(warnings_, testing::ElementsAre(test::Mentions("stay in memory", "TMPDIR")));
    for (int value = 0; const BufferSpec& result : results) EXPECT_EQ(value_of(*find(0, result)), ++value);
}

}  // namespace
}  // namespace pdlb::runtime
