#include "device/opencl/lane_arena.hpp"

#include <algorithm>
#include <bit>
#include <cassert>

#include "device/opencl/commands.hpp"

namespace pdlb::device {
namespace {

constexpr std::size_t max_arena_bytes = std::size_t{64} << 20U;
/// All arenas together take at most the device's memory divided by this. That share is not promised to jobs.
constexpr std::size_t arenas_share_divisor = 25;
constexpr std::size_t max_parts_kept = 4096;
/// Batches have buffers up to this size. Larger ones leave them an eighth of the arena.
constexpr std::size_t small_part_bytes = std::size_t{128} << 10U;

}  // namespace

LaneArena::LaneArena(DeviceContext& device)
    : device_(device),
      alignment_(device.device.getInfo<CL_DEVICE_MEM_BASE_ADDR_ALIGN>() / 8),
      capacity_(std::bit_floor(
          std::min(max_arena_bytes, device.info.memory_bytes / arenas_share_divisor / device.info.lanes))),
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

/// Adds a free part, if there is room.
LaneArena::Parts::iterator LaneArena::cut(std::size_t size, bool uploaded) {
    Parts& free = (uploaded ? uploads_ : others_).free;
    const bool is_small = size <= small_part_bytes;
    if (!is_small && size > capacity_ / 2) return free.end();
    assert(front_ <= back_ && back_ <= capacity_);
    const std::size_t step = std::max(alignment_, is_small ? 0 : std::bit_floor(size) / 4);
    const std::size_t bytes = (size + step - 1) / step * step;
    if (bytes + (is_small ? 0 : capacity_ / 8) > back_ - front_) {
        is_worn_ = is_worn_ || is_small;
        return free.end();
    }
    allocate();
    const cl_buffer_region region{uploaded ? std::exchange(front_, front_ + bytes) : back_ -= bytes, bytes};
    const DriverGate::Turn turn(device_.gate);
    cl::Buffer part = whole_.createSubBuffer(CL_MEM_READ_WRITE, CL_BUFFER_CREATE_TYPE_REGION, &region);
    return free.emplace(std::pair(bytes, region.origin), std::move(part)).first;
}

std::shared_ptr<DeviceBuffer> LaneArena::take(std::size_t size, bool uploaded) {
    Side& side = uploaded ? uploads_ : others_;
    auto part = side.free.lower_bound({size, 0});
    if (part == side.free.end() || part->first.first > 2 * size + alignment_) {
        if (const auto fresh = cut(size, uploaded); fresh != side.free.end()) part = fresh;
    }
    if (part == side.free.end()) return nullptr;

    const auto [bytes, offset] = part->first;
    assert(size <= bytes && offset + bytes <= capacity_);
    auto buffer = std::make_shared<DeviceBuffer>(device_.memory, size);
    buffer->arena_ = &whole_;
    buffer->offset_ = offset;
    if (uploaded) {
        buffer->padding_ = offset == last_upload_part_end_ ? std::min(offset - last_upload_end_, small_part_bytes) : 0;
        last_upload_end_ = offset + size;
        last_upload_part_end_ = offset + bytes;
    }
    buffer->part_ = &side.taken.insert(side.free.extract(part)).position->second;
    return buffer;
}

void LaneArena::clear() {
    last_upload_end_ = last_upload_part_end_ = 0;
    for (Side* side : {&uploads_, &others_}) side->free.merge(side->taken);
    if (!std::exchange(is_worn_, false) && uploads_.free.size() + others_.free.size() <= max_parts_kept) return;
    uploads_ = others_ = {};
    front_ = 0;
    back_ = capacity_;
}

}  // namespace pdlb::device
