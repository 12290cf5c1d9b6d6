#include "frontend/api/batch.hpp"

#include <fmt/core.h>

#include <cmath>
#include <unordered_map>

#include "frontend/api/boundary.hpp"
#include "frontend/api/job_draft.hpp"
#include "io/jobfile/file_job.hpp"

namespace pdlb::api {
namespace {

/// The position in the batch of the job that makes each kept buffer.
using Makers = std::unordered_map<SharedState*, std::size_t>;

void follow_makers(JobDraft& draft, const Makers& in_batch) {
    for (const JobDraft::SharedUse& use : draft.shared_used) {
        if (!use.state->is_kept) continue;
        if (const auto maker = in_batch.find(use.state.get()); maker != in_batch.end()) {
            draft.submission.after_in_batch.push_back(maker->second);
        } else if (use.state->maker) {
            draft.submission.after.push_back(use.state->maker);
        } else {
            throw InputError(
                fmt::format("job '{}' reads what another job keeps: submit that one first", draft.submission.job.name));
        }
    }
}

/// After a job has written to shared memory, later jobs get new contents, which each device loads again.
std::shared_ptr<SharedData> latest_contents(SharedState& shared, JobOrder::Addition& order) {
    if (shared.range.begin == shared.range.end) return shared.contents;
    if (!shared.writes) shared.writes = order.count_writes(shared.range);
    if (std::exchange(shared.writes_before_contents, *shared.writes) != *shared.writes)
        shared.contents =
            std::make_shared<SharedData>(shared.strided ? packed_source(*shared.strided) : shared.contents->source());
    return shared.contents;
}

std::function<void()> gatherer_of(const std::shared_ptr<PackedArrays>& packed) {
    if (!packed) return nullptr;
    return [arrays = std::weak_ptr(packed)] {
        if (const auto alive = arrays.lock()) alive->gather();
    };
}

}  // namespace

runtime::Submission& Batch::add(runtime::Submission job) {
    auto state = std::make_shared<JobState>(link_, job.job.name);
    job.on_finish = [state, file_job = job.file_job](const Outcome& outcome) {
        state->finish(outcome, file_job ? std::move(file_job->result.values) : std::vector<io::NamedArray>());
    };
    jobs_.push_back(std::move(job));
    handles_.push_back(Handle(new pdlb_handle{std::move(state)}, pdlb_handle_detach));
    return jobs_.back();
}

runtime::JobHandles Batch::submit_to(runtime::Executor& executor) {
    auto handle = handles_.begin();
    runtime::JobHandles submitted = executor.submit(std::move(jobs_));
    for (const runtime::JobHandle& made : submitted) (*handle++)->state->submitted = made;
    return submitted;
}

void Batch::submit_drafts(runtime::Executor& executor, std::span<pdlb_job* const> drafts, bool waits_for_room) {
    for (pdlb_job* draft : drafts) {
        if (need(draft, "job")->calls_opencl && link_->is_isolated) {
            throw InputError(fmt::format("job '{}' makes its own OpenCL calls, which needs a pool that is not isolated",
                                         draft->submission.job.name));
        }
        draft->seal(executor);
    }
    // Beforehand: the jobs that are in the way may need the order's lock to end.
    if (waits_for_room) executor.wait_for_room(HUGE_VAL);
    add_in_order(executor, drafts);
    for (std::size_t position = 0; position < drafts.size(); ++position) {
        const JobOrder::NodePointer& node = handles_[position]->state->node;
        if (!node || !drafts[position]->packed) continue;
        for (const std::shared_ptr<JobState>& earlier : drafts[position]->earlier)
            earlier->on_completion([node](const pdlb_result&) { JobOrder::of_process().release(node); });
    }
}

void Batch::add_in_order(runtime::Executor& executor, std::span<pdlb_job* const> drafts) {
    JobOrder::Addition order(JobOrder::of_process());
    Makers makers;
    for (std::size_t position = 0; position < drafts.size(); ++position) {
        follow_makers(*drafts[position], makers);
        for (const auto& kept : drafts[position]->kept) makers.emplace(kept.get(), position);
    }
    for (pdlb_job* draft : drafts) {
        for (const JobDraft::SharedUse& use : draft->shared_used) {
            if (!use.state->is_kept) draft->buffer(use.buffer).contents = latest_contents(*use.state, order);
        }
        add(std::move(draft->submission));
        if (draft->accesses.empty()) continue;
        JobState& state = *handles_.back()->state;
        state.owned = std::move(draft->owned);
        state.strided = draft->packed;
        state.node = order.add(jobs_.back(), std::move(draft->accesses), link_, gatherer_of(draft->packed));
        // Strided arrays are packed only once the jobs in `after` have ended too.
        for (std::size_t count = draft->packed ? draft->earlier.size() : 0; count > 0; --count) order.hold(state.node);
    }
    submit_to(executor);
    for (const Handle& handle : handles_) {
        if (handle->state->node) JobOrder::Addition::note_submitted(*handle->state->node, handle->state->submitted);
    }
    for (const auto& [kept, position] : makers) kept->maker = handles_[position]->state->submitted;
}

void Batch::hand_over(pdlb_handle** handles) {
    for (Handle& handle : handles_) *handles++ = handle.release();
}

}  // namespace pdlb::api
