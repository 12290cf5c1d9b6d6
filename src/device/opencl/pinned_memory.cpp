#include "device/opencl/pinned_memory.hpp"

#include <tuple>

namespace pdlb::device {

std::shared_ptr<std::byte> PinnedMemory::allocate(std::size_t size) {
    return map(cl::Buffer(context_, CL_MEM_ALLOC_HOST_PTR | CL_MEM_READ_WRITE, size), size);
}

std::shared_ptr<std::byte> PinnedMemory::pin(std::shared_ptr<std::byte> pages, std::size_t size) {
    using Pages = std::shared_ptr<std::byte>;
    auto owned = std::make_unique<Pages>(std::move(pages));
    cl::Buffer buffer(context_, CL_MEM_USE_HOST_PTR | CL_MEM_READ_WRITE, size, owned->get());
    buffer.setDestructorCallback([](cl_mem, void* given) { delete static_cast<Pages*>(given); }, owned.get());
    std::ignore = owned.release();
    return map(buffer, size);
}

std::shared_ptr<std::byte> PinnedMemory::map(const cl::Buffer& buffer, std::size_t size) {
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
