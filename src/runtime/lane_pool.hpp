#pragma once

#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "device/opencl/lane.hpp"

namespace pdlb::runtime {

/// A device's lanes, which its worker threads borrow in the order in which they ask. Safe from any thread.
class LanePool {
public:
    void add(std::unique_ptr<device::Lane> lane);
    /// Waits for a lane, and runs the attempts on it. A worker thread gets the one that it had last, if that is free.
    void run(std::span<device::Attempt> attempts, unsigned thread, device::CompileListener on_compile);
    /// Pins the memory of the lanes that are free. One at work pins for itself.
    void pin();

private:
    struct FreeLane {
        std::unique_ptr<device::Lane> lane;
        unsigned last_thread = 0;
    };

    void put_back(FreeLane lane);

    std::mutex mutex_;
    std::condition_variable changed_;
    std::vector<FreeLane> free_;  // The last to come back goes first: its memory is pinned and warm.
    std::uint64_t asked_ = 0;
    std::uint64_t served_ = 0;
};

}  // namespace pdlb::runtime
