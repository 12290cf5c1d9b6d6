#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "compare/host_pool.hpp"
#include "device/opencl/cl.hpp"
#include "device/opencl/discovery.hpp"

namespace pdlb::bench {

/// The first device of a kind. Throws InputError if there is none.
device::FoundDevice first_device(const std::string& kind);

/// OpenCL as most programs use it: one queue, and every kernel built beforehand. For one thread at a time.
class PlainDevice {
public:
    /// A CPU works on host memory in place.
    PlainDevice(const HostPool& pool, const device::FoundDevice& device);
    /// On a queue that another runtime owns.
    PlainDevice(const HostPool& pool, cl::CommandQueue queue);

    const cl::CommandQueue& queue() const { return queue_; }

    /// Allocates, writes, launches and reads. With `kernels_s`, it also waits for the launches, and times them.
    void run(const HostJob& job, double* kernels_s = nullptr);
    /// Queues a job's steps on buffers that hold its inputs.
    void enqueue_steps(const HostJob& job, std::span<const cl::Buffer> buffers);

private:
    class Steps;
    cl::Buffer make_buffer(const BufferSpec& spec) const;

    cl::CommandQueue queue_;
    cl::Context context_;
    bool works_in_place_ = false;
    std::map<std::pair<Digest, std::string>, cl::Kernel> kernels_;
};

}  // namespace pdlb::bench
