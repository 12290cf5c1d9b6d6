#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "support/clock.hpp"
#include "support/spin_wait.hpp"
#include "worker/supervised_job.hpp"

namespace pdlb::worker {

/// Where a stream of single jobs waits for a WorkerExecutor's loop. The caller then neither waits for the executor's
/// lock nor wakes the loop, which would cost it more than all the rest of submitting. Safe from any thread.
class Inbox {
public:
    using Jobs = std::vector<std::shared_ptr<SupervisedJob>>;

    /// While it is open, the loop looks at least this often.
    static constexpr double longest_wait_s = 1e-3;

    /// Whether nothing about the job depends on when the executor first sees it.
    static bool suits(const runtime::Submission& job) { return !job.file_job && !job.command && job.after.empty(); }

    /// False if it has no room.
    bool try_add(const std::shared_ptr<SupervisedJob>& job) {
        const std::lock_guard lock(mutex_);
        const double came_s = now_s();
        const bool is_quick = came_s < std::exchange(last_came_s_, came_s) + longest_gap_s;
        // A stream survives a few pauses, such as those of Python's garbage collector.
        pace_ = std::clamp(pace_ + (is_quick ? 1 : -streaming_pace), 0, 4 * streaming_pace);
        if (jobs_.size() >= capacity_) return false;
        jobs_.push_back(job);
        return true;
    }

    /// Empties it. From now on, it has room for `capacity` jobs, less those that are returned.
    Jobs take(std::size_t capacity) {
        const std::lock_guard lock(mutex_);
        capacity_ = capacity - std::min(capacity, jobs_.size());
        return std::exchange(jobs_, {});
    }

    bool is_empty() const {
        const std::lock_guard lock(mutex_);
        return jobs_.empty();
    }
    bool is_open() const {
        const std::lock_guard lock(mutex_);
        return capacity_ > 0;
    }
    /// Whether many jobs have come in quick succession, up to now. A job that comes alone must not wait here.
    bool is_streaming() const {
        const std::lock_guard lock(mutex_);
        return pace_ >= streaming_pace && now_s() < last_came_s_ + longest_wait_s;
    }

private:
    static constexpr double longest_gap_s = 100e-6;
    static constexpr int streaming_pace = 16;

    mutable SpinningMutex mutex_;
    Jobs jobs_;
    std::size_t capacity_ = 0;
    double last_came_s_ = 0;
    int pace_ = 0;  // The quick gaps between jobs, less a penalty for each slow one.
};

}  // namespace pdlb::worker
