#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "job/outcome.hpp"
#include "schedule/task.hpp"

namespace pdlb::schedule {

struct SimulatedJob {
    Task predicted;                               ///< What the scheduler is told. Its id is ignored.
    std::vector<std::optional<Estimate>> actual;  ///< What it takes on each device, alone. Empty: as predicted.
    std::vector<std::size_t> after;               ///< Positions of earlier jobs that must be done first.
};

struct SimulatedRun {
    std::size_t device = 0;
    unsigned lane = 0;
    bool stolen = false;
    double start_s = 0;
    double end_s = 0;
};

/// What a pool itself takes, which decides the makespan of a flood of tiny jobs.
struct PoolCosts {
    double submission_s = 0;  ///< For each job, one after the other.
    /// A launch of a job that follows another in a batch, and so pays no other fixed cost.
    double batched_cpu_launch_s = 0;  ///< For each compute unit, since the driver wakes all its threads.
    double batched_gpu_launch_s = 0;
};

/// `outcome`, as planned by `run`.
Outcome planned_outcome(const SimulatedRun& run, Outcome outcome = {});

/// Runs the jobs under the real scheduler on a virtual clock, from zero. Running jobs slow down in proportion when
/// together they ask more of a resource than it has (see Load). Throws InputError for a wrong policy.
/// With no `costs`, all jobs are there from the start, and each takes as long in a batch as alone.
std::vector<SimulatedRun> simulate(const Machine& machine, const std::string& policy,
                                   const std::vector<SimulatedJob>& jobs, std::uint64_t seed = 1,
                                   const std::optional<PoolCosts>& costs = {});

}  // namespace pdlb::schedule
