#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job/device_info.hpp"
#include "job/profile.hpp"
#include "kernel/analysis/analysis.hpp"
#include "kernel/analysis/launch_work.hpp"

namespace pdlb::predict {

/// What all of a job's launches of one kernel do.
struct KernelWork {
    std::string name;
    double launches = 0;
    bool analysed = false;  ///< If not, `launch` is a guess from the launch sizes and the data alone.
    kernel::StaticFeatures features;
    kernel::LaunchWork launch;       ///< The mean launch.
    bool has_counted_loops = false;  ///< The length of every loop follows from the launch.
};

/// A job's data in bytes, as JobProfile counts it.
struct JobData {
    double buffers = 0;  ///< Their number.
    double waits = 0;    ///< Likewise.
    double memory = 0;
    double borrowed_in = 0;
    double borrowed_out = 0;
    double borrowed_copied = 0;  ///< Inputs that kernels may change but the caller must keep: even a CPU copies them.
    double loaded = 0;           ///< Shared contents too, as if this job were the first to need them.
    double delivered = 0;
    double filled = 0;
};

/// All that a prediction is made from. It holds nothing of any device.
struct JobWork {
    std::vector<KernelWork> kernels;
    JobData data;
    double coding_s = 0;  ///< As the formats put it. It is the same on every device, and no part of the model.

    double launches() const;
    /// Whether a good part of the kernels' work is in loops of unknown length, or was not analysed.
    bool is_guess() const;
    /// Whether its kernels have no loop of unknown length at all.
    bool is_bounded() const;
    /// Names the code whatever its size: the same for programs that differ only in constants, such as a -D size.
    std::uint64_t program_key() const;
};

/// Whether the length of each of its loops follows from the launch, so that it surely ends.
bool has_counted_loops(const kernel::KernelAnalysis& kernel);

/// `analysis` may be null, or lack a kernel.
JobWork describe_job(const JobSpec& job, const JobProfile& profile, const kernel::ProgramAnalysis* analysis);

/// `work` as it is guessed when no kernel can be analysed.
JobWork without_analysis(JobWork work);

/// `work` as a device runs it with the variants that the features suggest. None if those change nothing.
std::optional<JobWork> as_first_tuned(const JobWork& work, const JobProfile& profile,
                                      const kernel::ProgramAnalysis& analysis, const DeviceInfo& device);

/// The same for jobs of one program, sizes and arguments, and much quicker than describing them.
Digest job_shape(const JobSpec& job, const JobProfile& profile);

}  // namespace pdlb::predict
