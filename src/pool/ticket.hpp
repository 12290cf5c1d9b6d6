#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/division.hpp"
#include "pool/executor.hpp"
#include "pool/program_catalog.hpp"
#include "predict/predictor.hpp"
#include "schedule/task.hpp"

namespace pdlb::core {

/// All that is held for a job until it ends. It belongs to the intake, then the dispatcher, then a worker.
struct Work {
    Submission submission;
    JobProfile profile;
    std::shared_ptr<const KnownProgram> program;  ///< Null if the job has none.
    std::shared_ptr<const Forecast> forecast;
    std::string error;                  ///< Why it cannot run at all, as the intake found.
    std::vector<std::string> refusals;  ///< By device: why it cannot take the job. Empty if it can, or was not asked.
    /// The device that ran out of memory for it, and where it gets one more try, alone.
    std::optional<std::size_t> alone_on;
    /// Of a job that may split, until it is decided that it stays whole. Meanwhile `refusals` are for its smallest
    /// parts.
    std::unique_ptr<const Division> division;

    const JobSpec& job() const { return submission.job; }
    /// Only for a job that has a program.
    const DeviceProgram& program_on(std::size_t device) const { return (*program)[device]; }
};

/// A job of a LocalExecutor.
class Ticket final : public SubmittedJob {
public:
    enum class Stage { arriving, waiting, queued, running, ending };

    explicit Ticket(Submission submission)
        : SubmittedJob(submission.job.name),
          is_part(submission.is_part),
          work(std::make_unique<Work>(Work{std::move(submission)})) {}

    Submission& submission() const { return work->submission; }
    void let_go() { work.reset(); }

    const bool is_part;
    std::unique_ptr<Work> work;

    // Under the dispatcher's lock.
    Stage stage = Stage::arriving;
    /// Set for a job that is cancelled or skipped while the intake has it, and carried out when it comes back.
    std::optional<std::pair<Status, std::string>> verdict;
};

using Tickets = std::vector<std::shared_ptr<Ticket>>;

/// Why no device can take a job: each device's reason, with those that agree said once.
std::string explain_refusals(const std::vector<std::string>& refusals, const std::vector<DeviceInfo>& devices);

}  // namespace pdlb::core
