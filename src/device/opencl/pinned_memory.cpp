#include "device/opencl/pinned_memory.hpp"

namespace pdlb::device {

std::shared_ptr<std::byte> PinnedMemory::allocate(std::size_t size) {
    const cl::Buffer buffer(context_, CL_MEM_ALLOC_HOST_PTR | CL_MEM_READ_WRITE, size);
    std::shared_ptr<std::byte> memory(
        static_cast<std::byte*>(queue_.enqueueMapBuffer(buffer, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, size)),
        [self = shared_from_this(), buffer](std::byte* start) { self->release(buffer, start); });
    const std::lock_guard lock(mutex_);
    ends_[memory.get()] = memory.get() + size;
    return memory;
}

void PinnedMemory::release(const cl::Buffer& buffer, std::byte* memory) noexcept {
    {
        const std::lock_guard lock(mutex_);
        ends_.erase(memory);
    }
    unmap_quietly(queue_, buffer, memory);
}

bool PinnedMemory::holds(std::span<const std::byte> memory) const {
    const std::lock_guard lock(mutex_);
    const auto next = ends_.upper_bound(memory.data());
    return next != ends_.begin() && std::less_equal()(memory.data() + memory.size(), std::prev(next)->second);
}

}  // namespace pdlb::device
