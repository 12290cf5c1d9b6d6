#pragma once

#include <functional>
#include <map>

#include "device/opencl/precompiler.hpp"
#include "runtime/local_job.hpp"

namespace pdlb::runtime {

/// Keeps jobs from waiting for PoCL's slow compiler while another driver could run them, and has PoCL compile their
/// programs in the background. Call it from one thread.
class ColdPrograms {
public:
    /// `on_compiled` is called, on another thread, when some jobs are no longer cold.
    ColdPrograms(const schedule::Machine& machine, const Home& home, const std::function<void()>& on_compiled);

    /// Sets `Work::cold_on` for jobs that have been prepared. The earlier ones keep the machine busy for `backlog_s`.
    void review(const LocalJobs& jobs, double backlog_s);
    void close();

private:
    std::optional<double> seconds_on_other_drivers(const LocalJob& job) const;
    std::shared_ptr<const device::Precompiler::Need> need_of(const LocalJob& job, std::size_t device, double pool_s);

    const schedule::Machine& machine_;
    std::map<std::size_t, device::Precompiler> precompilers_;  // By device.
};

}  // namespace pdlb::runtime
