#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "device/opencl/cl.hpp"
#include "device/opencl/host_block.hpp"
#include "job/buffer.hpp"

namespace pdlb::device {

class DeviceMemory;

/// A buffer on a device. As a source it reads its contents back, for another device or a file.
/// No command may still use it when it is destroyed.
class DeviceBuffer final : public Source {
public:
    DeviceBuffer(DeviceMemory& owner, std::size_t size) : owner_(owner), size_(size) {}
    DeviceBuffer(const DeviceBuffer&) = delete;
    DeviceBuffer& operator=(const DeviceBuffer&) = delete;
    ~DeviceBuffer() override;

    /// Null for an empty buffer, which OpenCL does not have.
    const cl::Buffer& handle() const { return part_ != nullptr ? *part_ : handle_; }
    std::size_t size() const { return size_; }
    /// What the driver allocated: the buffer itself, or the arena that it is a part of.
    const cl::Buffer& allocation() const { return arena_ != nullptr ? *arena_ : handle_; }
    std::size_t offset_in_allocation() const { return offset_; }
    std::size_t padding_before() const { return padding_; }
    /// The host memory that the device works on in place, or else null.
    std::byte* host() const { return host_; }
    bool overlaps(const DeviceBuffer& other) const;
    bool was_overrun() const { return block_ && !block_->gaps_are_intact(); }

    void read(std::size_t offset, std::span<std::byte> out) const override;
    /// Waits until `bytes` are at its start.
    void write(std::span<const std::byte> bytes);

private:
    friend class DeviceMemory;
    friend class LaneArena;
    DeviceMemory& owner_;
    std::size_t size_;
    std::size_t reusable_bytes_ = 0;
    std::byte* host_ = nullptr;
    std::unique_ptr<HostBlock> block_;
    std::shared_ptr<DeviceBuffer> whole_;
    cl::Buffer handle_;
    const cl::Buffer* arena_ = nullptr;
    const cl::Buffer* part_ = nullptr;  // The arena owns it. To share it would take two calls to the driver.
    std::size_t offset_ = 0;
    std::size_t padding_ = 0;
    std::size_t slack_ = 0;  // How much larger its spare was than a new buffer would be.
};

/// Makes one device's buffers, and must outlive them. Safe from any thread.
class DeviceMemory {
public:
    DeviceMemory(cl::Context context, const cl::Device& device);

    /// In the device's own memory, with any contents. Allocating there is slow, so freed buffers are kept as spares.
    /// One that `is_brief` may take a larger spare: on NVIDIA's driver, a new buffer can stop all lanes for a kernel's
    /// time.
    std::shared_ptr<DeviceBuffer> allocate(std::size_t size, bool is_brief = false);
    /// Brief buffers may together hold this much more than they need. At first that is nothing.
    void allow_slack(std::size_t bytes);
    /// On `block`, whose contents it starts with.
    std::shared_ptr<DeviceBuffer> adopt(std::unique_ptr<HostBlock> block);
    /// On the caller's memory.
    std::shared_ptr<DeviceBuffer> borrow(std::span<std::byte> memory, bool writable);
    /// A sub-buffer of one that is no part itself. `offset` must have the device's alignment.
    std::shared_ptr<DeviceBuffer> part_of(std::shared_ptr<DeviceBuffer> whole, std::size_t offset, std::size_t size);

    std::size_t spare_bytes() const;
    /// Frees spares, the largest first, until at most `bytes` are left.
    void keep_spares_within(std::size_t bytes);

private:
    friend class DeviceBuffer;
    void take_back(cl::Buffer buffer, std::size_t bytes, std::size_t slack);

    cl::Context context_;
    cl::CommandQueue read_back_;
    std::mutex reading_back_;  // PoCL's basic device deadlocks when two threads share a queue.
    std::size_t max_buffer_bytes_;
    mutable std::mutex mutex_;
    std::multimap<std::size_t, cl::Buffer> spares_;
    std::size_t spare_bytes_ = 0;
    std::size_t slack_left_ = 0;
};

}  // namespace pdlb::device
