#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "pdlb/error.hpp"
#include "pdlb/status.hpp"

namespace pdlb {

struct JobResult {
    std::string name;
    Status status = Status::done;
    std::string error;   ///< Why it is not done.
    std::string device;  ///< Its id. Empty if the job never started.
    bool stolen = false;
    double start_s = 0;  ///< Since the pool was made.
    double end_s = 0;
    std::map<std::string, double> predicted_s;  ///< By the id of each device that could take it.
    /// For a job from a job file: the buffers that are marked `report`, by name.
    std::map<std::string, std::vector<double>> values;
};

/// A job failed, was skipped or was cancelled. The pool goes on.
class PDLB_API JobError : public Error {
public:
    explicit JobError(JobResult result);
    const JobResult& result() const { return *result_; }

private:
    std::shared_ptr<const JobResult> result_;
};

namespace detail {
class JobState;
}

/// A submitted job. Dropping the handle waits for the job, since that may still use the caller's memory.
/// The const methods are safe from any thread, and a handle may outlive its pool.
class PDLB_API JobHandle {
public:
    JobHandle() = default;
    JobHandle(JobHandle&&) noexcept = default;
    JobHandle& operator=(JobHandle&& other) noexcept;
    ~JobHandle();

    /// Waits. Throws JobError unless the job is done.
    JobResult get() const;
    /// Waits, and returns how the job ended, whichever way.
    JobResult wait() const;
    /// Whether the job has ended.
    bool ready() const;
    /// True if the job had not started, and now never will. Jobs that follow it are skipped.
    bool cancel() const;

    /// Calls `callback` once when the job has ended: on one of the pool's threads, on one that cancels, or at once on
    /// this one if it has ended already. It may submit jobs, but must not throw or wait for other jobs.
    void on_completion(std::function<void(const JobResult&)> callback) const;
    /// Lets go without waiting, and leaves the handle empty. The job's ranges must outlive the job all the same.
    void detach();

private:
    friend class Job;
    friend class Pool;
    explicit JobHandle(std::shared_ptr<detail::JobState> state) : state_(std::move(state)) {}
    detail::JobState& state() const;

    std::shared_ptr<detail::JobState> state_;
};

}  // namespace pdlb
