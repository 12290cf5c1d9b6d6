#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "opencl/lane.hpp"

namespace pdlb::core {

/// A device's lanes, which its seats borrow in the order in which they ask. Safe from any thread.
class LaneRack {
public:
    void add(std::unique_ptr<Lane> lane);
    /// Waits for a lane, and runs the attempts on it. A seat gets the one that it had last, if that is free.
    void run(std::span<Attempt> attempts, unsigned seat);
    /// Pins the memory of the lanes that are free. One at work pins for itself.
    void pin();

private:
    struct FreeLane {
        std::unique_ptr<Lane> lane;
        unsigned last_seat = 0;
    };

    void put_back(FreeLane lane);

    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<FreeLane> free_;  // The last to come back goes first: its memory is pinned and warm.
    std::uint64_t asked_ = 0;
    std::uint64_t served_ = 0;
};

}  // namespace pdlb::core
