#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "offload/nest_data.hpp"
#include "offload/settings.hpp"
#include "pool/engine.hpp"

/// Hears the launches of a nest's `steps`.
struct pdlb_nest_run {
    /// False stops the steps.
    std::function<bool(int kernel, const long* items, const long* numbers)> launch;
};

namespace pdlb::core {

/// A nest's kernels, assembled once for each process.
struct NestPrograms {
    explicit NestPrograms(const pdlb_nest& nest);

    std::shared_ptr<const ProgramSource> cpu;
    std::shared_ptr<const ProgramSource> gpu;
};

/// Counts no further than `most`.
std::size_t count_launches(const NestData& data, std::size_t most);

/// The jobs that run one call of a nest in some way, each after the one before. None if it cannot run so.
/// `is_touched` is set once the program's memory may have been changed.
std::vector<Submission> jobs_for(Way way, NestData& data, const NestPrograms& programs, std::atomic<bool>& is_touched);

/// Gives each device a part of every job that can split.
void force_splits(std::vector<Submission>& jobs, const std::vector<DeviceInfo>& devices);

}  // namespace pdlb::core
