#pragma once

#include <memory>
#include <span>
#include <vector>

#include "frontend/api/handle.hpp"

namespace pdlb::api {

/// Jobs on their way to a pool. Their handles are made first, so that nothing can fail once they run.
class Batch {
public:
    explicit Batch(std::shared_ptr<const PoolLink> link) : link_(std::move(link)) {}

    std::size_t size() const { return handles_.size(); }

    /// For jobs that name none of the caller's memory. Returns the job, with its `on_finish`, until the next call.
    runtime::Submission& add(runtime::Submission job);
    /// Does not wait for room in the pool.
    runtime::JobHandles submit_to(runtime::Executor& executor);
    /// Adds and submits the caller's jobs, each behind the earlier jobs whose memory it touches.
    void submit_drafts(runtime::Executor& executor, std::span<pdlb_job* const> drafts, bool waits_for_room = true);
    /// Without this, the jobs are detached.
    void hand_over(pdlb_handle** handles);

private:
    using Handle = std::unique_ptr<pdlb_handle, void (*)(pdlb_handle*)>;

    void add_in_order(runtime::Executor& executor, std::span<pdlb_job* const> drafts);

    std::shared_ptr<const PoolLink> link_;
    std::vector<runtime::Submission> jobs_;
    std::vector<Handle> handles_;
};

}  // namespace pdlb::api
