#include "opencl/lane_arena.hpp"

#include <algorithm>

#include "opencl/commands.hpp"

namespace pdlb::core {
namespace {

constexpr std::size_t max_arena_bytes = std::size_t{64} << 20U;
/// All arenas together take at most this part of the device, which the memory that jobs are promised leaves free.
constexpr std::size_t arenas_share_divisor = 25;
constexpr std::size_t max_parts_kept = 4096;

}  // namespace

LaneArena::LaneArena(DeviceContext& device)
    : device_(device),
      alignment_(device.device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8),
      capacity_(std::min(max_arena_bytes, device.info.memory_bytes / arenas_share_divisor / device.info.lanes)),
      back_(capacity_) {}

void LaneArena::allocate() {
    if (whole_() == nullptr) whole_ = cl::Buffer(device_.context, CL_MEM_READ_WRITE, capacity_);
}

void LaneArena::open(const cl::CommandQueue& queue) {
    if (device_.info.shares_host_memory) return;
    allocate();
    const std::byte zero{};
    enqueue_fill(queue, whole_, 0, alignment_, {&zero, 1});  // Drivers put the real work off until first use.
    queue.finish();
}

std::shared_ptr<DeviceBuffer> LaneArena::take(std::size_t size, bool uploaded) {
    if (size + alignment_ > back_ - front_) return nullptr;
    allocate();
    const std::size_t offset = (uploaded ? front_ + alignment_ - 1 : back_ - size) / alignment_ * alignment_;
    cl::Buffer& part = parts_[{offset, size}];
    if (part() == nullptr) {
        const cl_buffer_region region{offset, size};
        part = whole_.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
    }
    auto buffer = std::make_shared<DeviceBuffer>(device_.memory, size);
    buffer->handle_ = part;
    buffer->arena_ = &whole_;
    buffer->offset_ = offset;
    if (uploaded) {
        buffer->padding_ = offset - std::exchange(front_, offset + size);
    } else {
        back_ = offset;
    }
    return buffer;
}

void LaneArena::clear() {
    front_ = 0;
    back_ = capacity_;
    if (parts_.size() > max_parts_kept) parts_.clear();
}

}  // namespace pdlb::core
