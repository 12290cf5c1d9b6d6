#pragma once

#include <memory>
#include <span>
#include <vector>

#include "job/merger.hpp"
#include "opencl/lane_arena.hpp"
#include "opencl/lane_kernel.hpp"
#include "opencl/transfer_queue.hpp"

namespace pdlb::core {

/// The launches of a batch that can go to the device as one. Their arguments must have been checked.
class MergedLaunch {
public:
    /// One job's only launch, and its buffers.
    struct Member {
        const Merger* merger = nullptr;
        const Launch* launch = nullptr;
        std::span<const std::shared_ptr<DeviceBuffer>> buffers;
    };

    explicit MergedLaunch(const Member& first) : members_{first} {}

    /// False unless it has the others' kernel and sizes, and its buffers lie in the same allocations as theirs.
    bool add(const Member& member);
    /// Queues them all, or throws having started none. `own` is their kernel.
    void enqueue(const LaneKernel& own, LaneKernel& wrapper, LaneArena& arena, TransferQueue& transfers) const;

private:
    std::vector<Member> members_;
};

}  // namespace pdlb::core
