#include "device/opencl/host_fence.hpp"

#include <atomic>

#include "support/spin_wait.hpp"

namespace pdlb::device {
namespace {

constexpr std::size_t count_bytes = sizeof(std::uint64_t);

/// Null if there is no way to make one.
cl::Buffer buffer_in_host_memory(const cl::Context& context, const cl::Device& device) {
    if ((device.getInfo<CL_DEVICE_TYPE>() & CL_DEVICE_TYPE_CPU) != 0)
        return {context, CL_MEM_ALLOC_HOST_PTR, count_bytes};

    // The extension cl_nv_create_buffer.
    constexpr cl_bitfield location_host = 1;
    using CreateBuffer = cl_mem (*)(cl_context, cl_mem_flags, cl_bitfield, std::size_t, void*, cl_int*);
    const auto create_buffer = reinterpret_cast<CreateBuffer>(
        clGetExtensionFunctionAddressForPlatform(device.getInfo<CL_DEVICE_PLATFORM>(), "clCreateBufferNV"));
    if (create_buffer == nullptr) return {};
    cl_int status = CL_SUCCESS;
    const cl::Buffer buffer(create_buffer(context(), CL_MEM_READ_WRITE, location_host, count_bytes, nullptr, &status));
    return status == CL_SUCCESS ? buffer : cl::Buffer();
}

}  // namespace

std::unique_ptr<HostFence> HostFence::create(const cl::Context& context, const cl::Device& device) {
    cl::Buffer buffer = buffer_in_host_memory(context, device);
    if (buffer() == nullptr) return nullptr;
    return std::make_unique<HostFence>(cl::CommandQueue(context, device), std::move(buffer));
}

HostFence::HostFence(cl::CommandQueue idle_queue, cl::Buffer buffer)
    : idle_queue_(std::move(idle_queue)),
      buffer_(std::move(buffer)),
      count_(static_cast<std::uint64_t*>(
          idle_queue_.enqueueMapBuffer(buffer_, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0, count_bytes))) {
    *count_ = 0;
}

std::uint64_t HostFence::enqueue(const cl::CommandQueue& queue) {
    queue.enqueueFillBuffer(buffer_, cl_ulong{enqueued_ + 1}, 0, count_bytes);
    queue.flush();
    return ++enqueued_;
}

bool HostFence::wait(std::uint64_t count) const {
    const auto has_come = [&] { return std::atomic_ref(*count_).load(std::memory_order_relaxed) >= count; };
    const double end_s = now_s() + 1;
    poll_until([&] { return has_come() || now_s() > end_s; });
    return has_come();
}

}  // namespace pdlb::device
