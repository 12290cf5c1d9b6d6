#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "device/opencl/precompiler.hpp"
#include "kernel/rewrite/partition.hpp"
#include "predict/predictor.hpp"
#include "runtime/executor.hpp"
#include "runtime/program_catalog.hpp"
#include "schedule/task.hpp"

namespace pdlb::runtime {

/// All that is held for a job until it ends. It belongs to admission, then the dispatcher, then a worker thread.
struct Work {
    Submission submission;
    /// Null unless its steps could be traced. Once it is admitted, equal jobs share this, and nothing changes it.
    std::shared_ptr<JobProfile> profile;
    std::shared_ptr<const KnownProgram> program;  ///< Null if the job has none.
    std::shared_ptr<const predict::Forecast> forecast;
    std::string error;                  ///< Why it cannot run at all, as admission found.
    std::vector<std::string> refusals;  ///< By device: why it cannot take the job. Empty if it can, or was not asked.
    /// The device that ran out of memory for it, and where it gets one more try, alone.
    std::optional<std::size_t> alone_on;
    /// The devices that have yet to compile for it. It goes to none of those while another can take it.
    std::vector<std::pair<std::size_t, std::shared_ptr<const device::Precompiler::Need>>> cold_on;
    /// Of a job that may split, until it is decided that it stays whole. Meanwhile `refusals` are for its smallest
    /// parts.
    std::unique_ptr<const kernel::Partition> partition;

    const JobSpec& job() const { return submission.job; }
    /// Only for a job that has a program.
    const DeviceProgram& program_on(std::size_t device) const { return (*program)[device]; }
};

/// A job of a LocalExecutor.
class LocalJob final : public SubmittedJob {
public:
    enum class Stage { arriving, waiting, queued, running, ending };

    explicit LocalJob(Submission&& submission)
        : SubmittedJob(submission.job.name),
          is_part(submission.is_part),
          work(std::make_unique<Work>(std::move(submission))) {}

    Submission& submission() const { return work->submission; }
    void release_data() { work.reset(); }

    const bool is_part;
    std::unique_ptr<Work> work;

    // Under the dispatcher's lock.
    Stage stage = Stage::arriving;
    /// Set for a job that is cancelled or skipped during admission, and applied when admission ends.
    std::optional<std::pair<Status, std::string>> early_end;
};

using LocalJobs = std::vector<std::shared_ptr<LocalJob>>;

}  // namespace pdlb::runtime
