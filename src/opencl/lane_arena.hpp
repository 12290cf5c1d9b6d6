#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <utility>

#include "opencl/device_context.hpp"

namespace pdlb::core {

/// One allocation on a GPU, from which a lane cuts its jobs' smaller buffers. The driver takes as long to allocate a
/// buffer as a small job takes to run, and buffers that lie side by side can share one transfer.
class LaneArena {
public:
    explicit LaneArena(DeviceContext& device);

    /// Allocates now and not on first use.
    void open(const cl::CommandQueue& queue);
    /// Null if there is no room. Buffers that are `uploaded` follow each other from the front; others come from the
    /// back.
    std::shared_ptr<DeviceBuffer> take(std::size_t size, bool uploaded);
    /// Takes back all its buffers, which no command may still use.
    void clear();

private:
    void allocate();

    DeviceContext& device_;
    const std::size_t alignment_;
    const std::size_t capacity_;
    cl::Buffer whole_;
    std::map<std::pair<std::size_t, std::size_t>, cl::Buffer> parts_;  // By offset and size, for the next alike job.
    std::size_t front_ = 0;
    std::size_t back_;
};

}  // namespace pdlb::core
