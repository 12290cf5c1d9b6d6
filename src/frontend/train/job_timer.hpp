#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/train/measurement.hpp"
#include "frontend/train/suites.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::train {

struct TimingLimits {
    double budget_s = 0.1;   ///< A job is repeated, five times at most, until this is spent.
    double timeout_s = 120;  ///< For one run of a job that has none of its own.
};

/// Runs jobs one at a time, in a worker process of its own that learns nothing.
class JobTimer {
public:
    JobTimer(std::vector<std::string> devices, TimingLimits limits);

    const std::vector<DeviceInfo>& devices() const { return devices_; }

    // These throw Error if the job fails, crashes or passes its timeout.
    /// The typical one of a few runs on host memory.
    Measurement measure(const SuiteJob& job, const DeviceInfo& device);
    /// One run that loads from the job's sources.
    Measurement measure_loading(const SuiteJob& job, const DeviceInfo& device);

private:
    Timing run(const SuiteJob& job, runtime::TimedRun kind, const DeviceInfo& device);
    Measurement describe(const SuiteJob& job, const JobSpec& spec, const DeviceInfo& device, Timing timing);

    double budget_s_;
    worker::WorkerOptions options_;
    std::optional<worker::WorkerExecutor> executor_;
    std::vector<DeviceInfo> devices_;
    kernel::Analyzer analyzer_{Home::from_environment()};
    const SuiteJob* loaded_ = nullptr;  // The last that was given host memory.
};

}  // namespace pdlb::train
