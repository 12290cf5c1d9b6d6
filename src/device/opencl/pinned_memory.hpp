#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <mutex>
#include <span>

#include "device/opencl/cl.hpp"

namespace pdlb::device {

/// Host memory that one device has pinned, which crosses its link with no staging. Safe from any thread.
class PinnedMemory : public std::enable_shared_from_this<PinnedMemory> {
public:
    PinnedMemory(const cl::Context& context, const cl::Device& device) : context_(context), queue_(context, device) {}

    /// The memory keeps this object, and so the context, alive. `size` must not be zero.
    std::shared_ptr<std::byte> allocate(std::size_t size);
    /// As that, with the caller's pages. Only some drivers pin these.
    std::shared_ptr<std::byte> pin(std::shared_ptr<std::byte> pages, std::size_t size);
    bool holds(std::span<const std::byte> memory) const;

private:
    std::shared_ptr<std::byte> map(const cl::Buffer& buffer, std::size_t size);
    void release(const cl::Buffer& buffer, std::byte* memory) noexcept;

    cl::Context context_;
    cl::CommandQueue queue_;
    mutable std::mutex mutex_;
    std::map<const std::byte*, const std::byte*> ends_;  // By start.
};

}  // namespace pdlb::device
