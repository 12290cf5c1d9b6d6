#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "job/buffer.hpp"
#include "job/program.hpp"
#include "job/split.hpp"
#include "job/steps.hpp"

namespace pdlb::inline job {

/// The final contents of a job's buffers, by BufferIndex. Those that are not `delivered` are empty.
using Outputs = std::span<const std::span<const std::byte>>;

/// A job, as every front end describes it. It holds no data: sources load when it is about to run.
struct JobSpec {
    std::string name;
    std::shared_ptr<const ProgramSource> program;  ///< Null if no step is a launch.
    std::vector<BufferSpec> buffers;
    Steps steps;
    /// Checks and saves the results, on a worker thread, after the steps have succeeded. Throwing fails the job.
    std::function<void(Outputs)> deliver;
    std::string device;                  ///< "cpu", "gpu", a device's id, or empty for any.
    std::shared_ptr<const Split> split;  ///< Null unless its launch may be shared among devices.
    double encoding_s = 0;               ///< Roughly the seconds of one core that `deliver` spends on encoding.
    double timeout_s = 0;                ///< Zero for none. Only a worker process can stop a job.
    bool tune = true;                    ///< False: its kernels run as they are written, with their own work-groups.
    /// pdlb has written its kernels and checked their ranges, so they need no guards.
    bool is_in_bounds = false;
};

}  // namespace pdlb::inline job
