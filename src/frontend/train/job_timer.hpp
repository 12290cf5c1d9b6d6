#pragma once

#include <map>
#include <string>
#include <vector>

#include "frontend/train/borrowing_job.hpp"
#include "frontend/train/measurement.hpp"
#include "frontend/train/suites.hpp"
#include "runtime/local_executor.hpp"

namespace pdlb::train {

struct TimingLimits {
    double budget_s = 0.1;   ///< A job is repeated, five times at most, until this is spent.
    double timeout_s = 120;  ///< For one run of a job that has none of its own. SIGALRM then ends the process.
};

/// Runs jobs one at a time, on a pool of its own that learns nothing.
class JobTimer {
public:
    /// `jobs` must outlive it.
    JobTimer(const std::vector<SuiteJob>& jobs, std::vector<std::string> devices, TimingLimits limits);

    const std::vector<DeviceInfo>& devices() { return executor_.devices(); }
    /// Whether a device has been lost, which only a new process can use again.
    bool has_lost_a_device() const { return has_lost_a_device_; }

    /// These throw Error if the job fails.
    BorrowingJob load(const SuiteJob& job);
    /// The typical one of a few runs on host memory.
    Measurement measure(const SuiteJob& job, BorrowingJob& loaded, const DeviceInfo& device);
    /// One run that loads from the job's sources.
    Measurement measure_loading(const SuiteJob& job, const DeviceInfo& device);

private:
    JobSpec detached(const SuiteJob& job);
    std::shared_ptr<const Source> published(const std::shared_ptr<SharedData>& data);
    Timing run(JobSpec spec, const std::string& device, double timeout_s);
    Measurement describe(const SuiteJob& job, const JobSpec& spec, const DeviceInfo& device, Timing timing);

    const std::vector<SuiteJob>& jobs_;
    TimingLimits limits_;
    runtime::LocalExecutor executor_;
    kernel::Analyzer analyzer_;
    device::CopyPool copy_pool_;
    std::map<const SharedData*, std::shared_ptr<const Source>> published_;
    bool has_lost_a_device_ = false;
};

}  // namespace pdlb::train
