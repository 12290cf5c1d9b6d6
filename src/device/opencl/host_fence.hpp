#pragma once

#include <cstdint>
#include <memory>

#include "device/opencl/cl.hpp"

namespace pdlb::device {

/// Shows how far one in-order queue has come, by a count that the device writes to host memory. It needs neither an
/// event nor a transfer. OpenCL does not promise that the host sees the count, so no result may depend on it.
class HostFence {
public:
    /// Null if the driver has no buffers in host memory.
    static std::unique_ptr<HostFence> create(const cl::Context& context, const cl::Device& device);

    HostFence(cl::CommandQueue idle_queue, cl::Buffer buffer);
    HostFence(const HostFence&) = delete;
    HostFence& operator=(const HostFence&) = delete;
    ~HostFence() { unmap_quietly(idle_queue_, buffer_, count_); }

    /// The count that will show the end of the queue's commands so far.
    std::uint64_t enqueue(const cl::CommandQueue& queue);
    /// False if it has not come in a second. The device may then be lost.
    bool wait(std::uint64_t count) const;

private:
    const cl::CommandQueue idle_queue_;
    const cl::Buffer buffer_;
    std::uint64_t* const count_;
    std::uint64_t enqueued_ = 0;
};

}  // namespace pdlb::device
