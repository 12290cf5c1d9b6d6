#pragma once

#include <memory>
#include <span>
#include <vector>

#include "device/opencl/lane_arena.hpp"
#include "device/opencl/lane_kernel.hpp"
#include "device/opencl/transfer_queue.hpp"
#include "kernel/rewrite/fusion.hpp"

namespace pdlb::device {

/// The launches of a batch that can go to the device as one. Their arguments must have been checked.
class FusedLaunch {
public:
    /// One job's only launch, and its buffers.
    struct Member {
        const kernel::Fusion* fusion = nullptr;
        const Launch* launch = nullptr;
        std::span<const std::shared_ptr<DeviceBuffer>> buffers;
    };

    explicit FusedLaunch(const Member& first) : members_{first} {}

    /// False unless it has the others' kernel and sizes, and its buffers lie in the same allocations as theirs.
    bool add(const Member& member);
    /// Queues them all, or throws having started none. `own` is their kernel.
    void enqueue(const LaneKernel& own, LaneKernel& wrapper, LaneArena& arena, TransferQueue& transfers) const;

private:
    std::vector<Member> members_;
};

}  // namespace pdlb::device
