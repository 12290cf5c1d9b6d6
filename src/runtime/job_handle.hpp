#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "job/outcome.hpp"

namespace pdlb::runtime {

/// A job's number within its executor. Numbers rise in the order of submission, and are never used twice.
using JobId = std::uint64_t;

/// A submitted job, as its owner sees it. It may outlive its executor. Once the job has ended, it holds the outcome and
/// none of the job's data.
class SubmittedJob {
public:
    explicit SubmittedJob(std::string job_name) : name(std::move(job_name)) {}

    /// Blocks until the job has ended.
    const Outcome& wait() const;
    bool has_ended() const;

    const std::string name;
    /// Its `Outcome::pooled_s` at the last `Executor::refresh_estimates` that found it waiting, and zero before that.
    std::atomic<double> estimate_s = 0;

    // The rest is for its executor.

    /// Publishes the outcome to `wait`.
    void announce_end();

    JobId id = 0;
    const void* tracker = nullptr;
    Outcome outcome;
    bool is_withdrawn = false;  ///< Its `on_finish` is not called.

private:
    mutable std::mutex mutex_;
    mutable std::condition_variable ended_;
    bool has_ended_ = false;
};

using JobHandle = std::shared_ptr<SubmittedJob>;
using JobHandles = std::vector<JobHandle>;

/// Stands for a job that has ended outside any executor, so that others can follow it.
JobHandle ended_job(std::string name, Status status);

/// Why a job is skipped.
std::string explain_skip(const std::string& needed_job, Status status);

}  // namespace pdlb::runtime
