#pragma once

#include <map>
#include <memory>

#include "worker/recovery_policy.hpp"
#include "worker/remote_steps.hpp"

namespace pdlb::worker {

/// A file job whose buffers others start from. They stay in its worker, and die with it. They are then read from where
/// they were saved, or else the job runs again.
struct Producer {
    runtime::Submission again;  ///< What to submit for that.
    runtime::JobId job = 0;     ///< That ran it last, or is to.
    bool is_unfinished = true;
    std::optional<WorkerId> holder;     ///< The worker that has its buffers.
    std::vector<io::Product> products;  ///< Once it is done.
    std::size_t consumers = 0;          ///< Unfinished jobs that start from them.
};

/// The producers among jobs that were submitted together, by position.
using Producers = std::map<std::size_t, Producer>;

/// A job of a WorkerExecutor. All of it is under the executor's lock until it is `ending`.
class SupervisedJob final : public runtime::SubmittedJob {
public:
    /// The recovery policy has the jobs that are `ready`.
    enum class Stage { blocked, ready, ending };

    explicit SupervisedJob(runtime::Submission submission)
        : runtime::SubmittedJob(submission.job.name),
          submission_(std::make_unique<runtime::Submission>(std::move(submission))) {}

    runtime::Submission& submission() const { return *submission_; }
    void release_data() {
        steps.reset();
        data.reset();
        replayed.reset();
        submission_.reset();
    }

    /// Calls `visit(producer, product)` for each buffer that it takes from a job that was submitted with it.
    template <class Visit>
    void for_each_source(const Visit& visit) const {
        if (!producers) return;
        const io::FileJob& job = *submission_->file_job;
        for (std::size_t index = 0; index < job.makers.size(); ++index) {
            if (const auto* maker = std::get_if<std::size_t>(&job.makers[index]))
                visit(producers->at(*maker), job.entry.from[index].product);
        }
    }

    Stage stage = Stage::blocked;
    bool has_started = false;
    std::vector<runtime::JobId> needs;  ///< Only in a dry run.

    // Of a file job.
    std::shared_ptr<Producers> producers;
    Producer* as_producer = nullptr;

    // Of any other.
    std::unique_ptr<CallerData> data;
    std::unique_ptr<RemoteSteps> steps;
    std::vector<StagedRange> staged;
    bool may_be_replayed = false;       ///< False in the private worker, whose kernels may stray.
    std::shared_ptr<Lineage> replayed;  ///< Set if it runs an earlier job again.

private:
    std::unique_ptr<runtime::Submission> submission_;
};

}  // namespace pdlb::worker
