#pragma once

#include <map>
#include <memory>

#include "runtime/executor.hpp"

namespace pdlb::worker {

/// The job as a library user would write it: its inputs and results are `Borrowed`, though they have no memory yet.
JobSpec borrowing_job(JobSpec job, runtime::Executor& executor);

/// Changes a client's jobs as `runtime::TimedRun` says. For one thread at a time; it must outlive the jobs.
class TimedJobs {
public:
    /// Loads what the run borrows. If that fails, so does the job.
    void prepare(runtime::Submission& submission, runtime::TimedRun run, runtime::Executor& executor);

private:
    struct Loaded;

    void detach(JobSpec& job);

    std::map<std::weak_ptr<SharedData>, std::shared_ptr<const Source>, std::owner_less<>> published_;
    std::shared_ptr<Loaded> last_;
};

}  // namespace pdlb::worker
