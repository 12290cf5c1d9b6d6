#pragma once

#include <functional>
#include <map>
#include <span>

#include "runtime/local_job.hpp"

namespace pdlb::runtime {

/// Gets jobs ready for the scheduler: analyses their programs, traces their steps, finds the devices that can take
/// them, and predicts their times. Safe from any thread.
class Admission {
public:
    Admission(const schedule::Machine& machine, const Home& home, predict::Predictor& predictor,
              const MacroProbe& probe)
        : machine_(machine), catalog_(machine.devices, home, probe), predictor_(predictor) {}

    /// Fills in each job's work and predicted times; a job that cannot run gets `Work::error`. The jobs go to
    /// `hand_over`, in order: all together, or in parts if that would keep the first waiting long.
    void prepare(const LocalJobs& jobs, const std::function<void(LocalJobs)>& hand_over);
    /// The program as each device compiles it. It waits for the analysis.
    std::shared_ptr<const KnownProgram> know(const std::shared_ptr<const ProgramSource>& program) {
        return catalog_.find({&program, 1}).front();
    }

private:
    using Programs = std::map<Digest, std::shared_ptr<const KnownProgram>>;

    std::size_t analyze_some(std::span<const std::shared_ptr<LocalJob>> jobs, Programs& known);
    static std::shared_ptr<const KnownProgram> program_of(const Submission& submission, const Programs& known);
    void prepare_in_order(std::span<const std::shared_ptr<LocalJob>> jobs, const Programs& known,
                          const std::function<void(const std::shared_ptr<LocalJob>&)>& take) const;
    void prepare_one(LocalJob& job, const Programs& known, std::shared_ptr<JobProfile>& last) const;
    std::string explain_missing(const std::string& selector) const;
    std::vector<std::size_t> check_kernels(Work& work) const;
    std::string why_not(std::size_t device, const Work& work) const;

    const schedule::Machine& machine_;
    ProgramCatalog catalog_;
    predict::Predictor& predictor_;
};

/// Why no device can take a job: each device's reason, with those that agree said once.
std::string explain_refusals(const std::vector<std::string>& refusals, const std::vector<DeviceInfo>& devices);

/// The job as the scheduler is to see it, by the predictions in its outcome.
schedule::Task task_for(const LocalJob& job, const schedule::Machine& machine);

}  // namespace pdlb::runtime
