#pragma once

#include <algorithm>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "support/clock.hpp"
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
        if (jobs_.size() >= capacity_) return false;
        jobs_.push_back(job);
        return true;
    }

    /// Empties it. From now on, it has room for `capacity` jobs, less those that are returned.
    Jobs take(std::size_t capacity) {
        const std::lock_guard lock(mutex_);
        const bool was_open = capacity_ > 0;
        capacity_ = capacity - std::min(capacity, jobs_.size());
        if (!jobs_.empty() || !was_open) used_s_ = now_s();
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
    /// Whether jobs still come in quick succession.
    bool is_busy() const {
        const std::lock_guard lock(mutex_);
        return capacity_ > 0 && (!jobs_.empty() || now_s() < used_s_ + longest_gap_s);
    }

private:
    static constexpr double longest_gap_s = 100e-6;

    mutable std::mutex mutex_;
    Jobs jobs_;
    std::size_t capacity_ = 0;
    double used_s_ = 0;
};

}  // namespace pdlb::worker
