#pragma once

#include <algorithm>
#include <atomic>
#include <cassert>
#include <condition_variable>
#include <mutex>
#include <unordered_map>

#include "runtime/callback_round.hpp"
#include "runtime/executor.hpp"
#include "support/dependency_graph.hpp"
#include "support/log.hpp"

namespace pdlb::runtime {

/// What both executors share: the unfinished jobs, their dependencies, and their completion callbacks. A job is *ready*
/// when all that it follows are done and it is not held. The subclass runs the jobs that are ready.
///
/// `Job` is a SubmittedJob with `submission()`, and with `release_data()`, which frees its data once it has ended.
template <class Job>
class JobTracker {
public:
    using Pointer = std::shared_ptr<Job>;
    using Jobs = std::vector<Pointer>;

    bool wait_for_room(double seconds) {
        if (is_executor_thread() || !may_be_full_) return true;
        PDLB_LOG(debug, "wait", "the caller waits until fewer than {} jobs are unfinished", max_unfinished_);
        constexpr double longest_s = 1e9;  // More would overflow the clock.
        const std::chrono::duration<double> limit(seconds > 0 ? std::min(seconds, longest_s) : 0);
        std::unique_lock lock(mutex_);
        const bool has_room = finished_.wait_for(lock, limit, [&] { return unfinished_.size() < max_unfinished_; });
        may_be_full_ = !has_room;
        return has_room;
    }

    void wait_all() {
        std::unique_lock lock(mutex_);
        finished_.wait(lock, [&] { return unfinished_.empty(); });
    }

    void release(const std::vector<Release>& jobs) {
        std::unique_lock lock(mutex_);
        Jobs ready;
        Jobs ending;
        for (const auto& [handle, why_skipped] : jobs) {
            const Pointer job = find(handle);
            if (job && !why_skipped.empty()) {
                stop(job, Status::skipped, why_skipped, ending);
            } else if (job && graph_.release(job->id)) {
                ready.push_back(job);
            }
        }
        make_ready(ready, ending);
        conclude(lock, std::move(ending));
    }

    std::size_t cancel(const JobHandles& handles) {
        std::unique_lock lock(mutex_);
        return cancel(lock, find_all(handles));
    }

    void cancel_all() {
        std::unique_lock lock(mutex_);
        cancel(lock, all_unfinished());
    }

    std::vector<bool> withdraw(const std::vector<JobHandles>& groups) {
        std::unique_lock lock(mutex_);
        JobHandles all;
        for (const JobHandles& group : groups) all.insert(all.end(), group.begin(), group.end());
        recall(lock, find_all(all), true);
        std::vector<bool> withdrawn;
        Jobs ending;
        for (const JobHandles& group : groups) {
            const Jobs jobs = find_all(group);
            withdrawn.push_back(jobs.size() == group.size() &&
                                std::ranges::all_of(jobs, [&](const Pointer& job) { return can_stop(*job); }));
            if (!withdrawn.back()) continue;
            for (const Pointer& job : jobs) {
                job->is_withdrawn = true;
                end_early(job, Status::cancelled, "it was withdrawn", ending);
            }
        }
        conclude(lock, std::move(ending));
        return withdrawn;
    }

protected:
    explicit JobTracker(std::size_t max_unfinished) : max_unfinished_(max_unfinished) {}
    ~JobTracker() = default;

    // These run under the lock. A job that has got its outcome goes to `ending`, for `conclude`.

    /// For jobs whose wait has just ended. Some may have been stopped meanwhile.
    virtual void make_ready(const Jobs& jobs, Jobs& ending) = 0;
    /// Whether the job has not started, and can still be stopped.
    virtual bool can_stop(const Job& job) const = 0;
    virtual void end_early(const Pointer& job, Status status, std::string error, Jobs& ending) = 0;
    /// Called before jobs are cancelled or withdrawn, to get them back from wherever they wait. It may unlock.
    virtual void recall(std::unique_lock<std::mutex>& /*lock*/, const Jobs& /*jobs*/, bool /*may_give_up*/) {}
    /// Called before the lock is released, whenever more jobs may be ready.
    virtual void wake() {}

    /// Numbers new jobs and orders them. Those that follow a job that has not succeeded are stopped.
    void track(const Jobs& jobs, Jobs& ending) {
        for (const Pointer& job : jobs) {
            job->id = next_id_++;
            job->tracker = this;
            unfinished_.emplace(job->id, job);
            Submission& submission = job->submission();
            if (submission.is_held) graph_.hold(job->id);
            for (const std::size_t earlier : submission.after_in_batch) follow(job, *jobs.at(earlier), ending);
            for (const JobHandle& needed : std::exchange(submission.after, {})) follow(job, *needed, ending);
        }
        if (unfinished_.size() >= max_unfinished_) may_be_full_ = true;
    }

    /// False if the job has started.
    bool stop(const Pointer& job, Status status, std::string error, Jobs& ending) {
        if (!can_stop(*job)) return false;
        end_early(job, status, std::move(error), ending);
        return true;
    }

    Jobs all_unfinished() const {
        Jobs jobs;
        jobs.reserve(unfinished_.size());
        for (const auto& [id, job] : unfinished_) jobs.push_back(job);
        return jobs;
    }

    /// Calls back the owners of jobs that have their outcomes, with the lock released meanwhile. Then it starts or
    /// skips the jobs that follow them.
    void conclude(std::unique_lock<std::mutex>& lock, Jobs ending) {
        assert(lock.owns_lock());
        wake();
        while (!ending.empty()) {
            const Jobs told = std::exchange(ending, {});
            lock.unlock();
            for (const CallbackRound round; const Pointer& job : told) {
                const auto& on_finish = job->submission().on_finish;
                if (on_finish && !job->is_withdrawn) on_finish(job->outcome);
                job->release_data();
            }
            lock.lock();
            Jobs ready;
            for (const Pointer& job : told) forget(*job, ready, ending);
            make_ready(ready, ending);
            wake();
            const bool has_made_room = unfinished_.size() + told.size() >= max_unfinished_;
            if (unfinished_.empty() || has_made_room) finished_.notify_all();
        }
    }

    std::mutex mutex_;
    std::unordered_map<JobId, Pointer> unfinished_;
    DependencyGraph<JobId> graph_;

private:
    /// Null unless it is an unfinished job of this executor.
    Pointer find(const JobHandle& handle) const {
        const auto found = unfinished_.find(handle->id);
        return found != unfinished_.end() && found->second == handle ? found->second : nullptr;
    }

    Jobs find_all(const JobHandles& handles) const {
        Jobs jobs;
        for (const JobHandle& handle : handles) {
            if (Pointer job = find(handle)) jobs.push_back(std::move(job));
        }
        return jobs;
    }

    std::size_t cancel(std::unique_lock<std::mutex>& lock, const Jobs& jobs) {
        recall(lock, jobs, false);
        Jobs ending;
        std::size_t count = 0;
        for (const Pointer& job : jobs) count += stop(job, Status::cancelled, "it was cancelled", ending) ? 1 : 0;
        conclude(lock, std::move(ending));
        return count;
    }

    void follow(const Pointer& job, const SubmittedJob& needed, Jobs& ending) {
        if (needed.has_ended()) {
            const Status status = needed.outcome.status;
            if (!is_success(status)) stop(job, Status::skipped, explain_skip(needed.name, status), ending);
        } else if (needed.tracker != this) {
            stop(job, Status::failed, "it is to follow an unfinished job of another pool: wait for that one first",
                 ending);
        } else {
            PDLB_LOG(debug, "wait", "'{}' waits for '{}'", job->name, needed.name);
            graph_.add_edge(needed.id, job->id);
        }
    }

    void forget(Job& job, Jobs& ready, Jobs& ending) {
        assert(!job.has_ended() && "a job ends only once");
        const Status status = job.outcome.status;
        if (is_success(status)) {
            for (const JobId follower : graph_.finish(job.id)) ready.push_back(unfinished_.at(follower));
        } else {
            for (const JobId follower : graph_.fail(job.id))
                stop(unfinished_.at(follower), Status::skipped, explain_skip(job.name, status), ending);
        }
        job.announce_end();
        unfinished_.erase(job.id);
    }

    const std::size_t max_unfinished_;
    std::atomic<bool> may_be_full_ = false;  // Spares `wait_for_room` the lock.
    std::condition_variable finished_;
    JobId next_id_ = 0;
};

}  // namespace pdlb::runtime
