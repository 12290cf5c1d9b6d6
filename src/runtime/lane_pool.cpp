#include "runtime/lane_pool.hpp"

#include <algorithm>
#include <climits>
#include <utility>

namespace pdlb::runtime {

void LanePool::add(std::unique_ptr<device::Lane> lane) {
    const std::lock_guard lock(mutex_);
    free_.insert(free_.begin(), {std::move(lane), UINT_MAX});
    changed_.notify_all();
}

void LanePool::put_back(FreeLane lane) {
    const std::lock_guard lock(mutex_);
    free_.push_back(std::move(lane));
    changed_.notify_all();
}

void LanePool::run(std::span<device::Attempt> attempts, unsigned thread, device::CompileListener on_compile) {
    std::unique_lock lock(mutex_);
    const std::uint64_t turn = asked_++;
    changed_.wait(lock, [&] { return turn == served_ && !free_.empty(); });
    ++served_;
    const auto found = std::ranges::find(free_.begin(), free_.end() - 1, thread, &FreeLane::last_thread);
    std::unique_ptr<device::Lane> lane = std::move(found->lane);
    free_.erase(found);
    if (!free_.empty()) changed_.notify_all();
    lock.unlock();

    lane->run(attempts, std::move(on_compile));
    put_back({std::move(lane), thread});
}

void LanePool::pin() {
    std::unique_lock lock(mutex_);
    std::vector<FreeLane> lanes = std::exchange(free_, {});
    lock.unlock();
    for (FreeLane& free : lanes) {
        free.lane->pin();
        put_back(std::move(free));
    }
}

}  // namespace pdlb::runtime
