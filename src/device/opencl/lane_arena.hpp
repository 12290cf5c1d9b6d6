#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <utility>

#include "device/opencl/device_context.hpp"

namespace pdlb::device {

/// One allocation on a GPU, from which a lane cuts its jobs' smaller buffers. The driver takes as long to allocate a
/// buffer as a small job takes to run, and buffers that lie side by side can share one transfer.
///
/// Parts are kept for later jobs, and never overlap: NVIDIA's driver slows each command by about 10 µs for every other
/// sub-buffer that overlaps one of its own, even an idle one.
class LaneArena {
public:
    explicit LaneArena(DeviceContext& device);

    /// Allocates now and not on first use.
    void open(const cl::CommandQueue& queue);
    /// Null if there is no room. Buffers that are `uploaded` are kept apart from the others, to be neighbours.
    std::shared_ptr<DeviceBuffer> take(std::size_t size, bool uploaded);
    /// Takes back all its buffers, which nothing may use any more.
    void clear();

private:
    using Parts = std::map<std::pair<std::size_t, std::size_t>, cl::Buffer>;  // By size and offset.
    struct Side {
        Parts free;
        Parts taken;
    };

    void allocate();
    Parts::iterator cut(std::size_t size, bool uploaded);

    DeviceContext& device_;
    const std::size_t alignment_;
    const std::size_t capacity_;
    cl::Buffer whole_;
    Side uploads_;  // Cut from the front.
    Side others_;   // Cut from the back.
    std::size_t front_ = 0;
    std::size_t back_;
    std::size_t last_upload_end_ = 0;
    std::size_t last_upload_part_end_ = 0;
    bool is_worn_ = false;  // Its parts no longer fit the jobs, so it will be divided again.
};

}  // namespace pdlb::device
