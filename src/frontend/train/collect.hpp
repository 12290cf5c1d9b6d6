#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "frontend/train/job_timer.hpp"

namespace pdlb::train {

struct CollectOptions {
    std::filesystem::path out;         ///< Appended to. What it holds is not measured again.
    std::vector<std::string> devices;  ///< As in ExecutorOptions.
    TimingLimits limits;
    unsigned compilers = 0;  ///< Processes that first fill the drivers' caches, side by side.
};

/// Measures each job alone on each device, and returns how many failed. One that crashes or hangs costs only itself.
std::size_t collect_measurements(const SuiteJobs& jobs, const CollectOptions& options);

}  // namespace pdlb::train
