#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "job/device_info.hpp"
#include "job/estimate.hpp"
#include "job/machine_properties.hpp"

namespace pdlb::schedule {

/// All that the scheduler knows of the hardware.
struct Machine {
    std::vector<DeviceInfo> devices;
    /// Hardware threads, which CPU devices and the lanes that feed GPUs compete for. Zero: they never compete.
    unsigned cores = 0;
    std::optional<std::size_t> memory_bytes;  ///< For the running tasks of all devices together.
    MachineProperties properties;
    bool has_unstarted_driver = false;  ///< At first, its GPUs' driver has not started.

    /// Starting a driver takes about as long as opening a context, and so does closing both as the process ends.
    double gpu_opening_s() const { return (has_unstarted_driver ? 2 : 1) * properties.gpu_opening_s; }
    double gpu_opening_and_closing_s() const { return gpu_opening_s() + properties.gpu_opening_s; }

    /// The most tasks, or batches, that a device has under way. A task needs a lane only between decoding its inputs
    /// and encoding its results, so any one device has enough threads to keep all the cores busy.
    unsigned worker_threads(std::size_t device) const {
        return std::max(devices[device].lanes, cores == 0 ? 0 : cores + cores / 4 + 1);
    }
};

/// A job has overrun once it has taken this long, and this many times its estimate. It may then be endless.
constexpr double least_overrun_s = 2;
constexpr double overrun_factor = 10;

using TaskId = std::uint64_t;

/// A job as the scheduler sees it.
struct Task {
    TaskId id = 0;
    /// By device; none where it cannot run. It must fit the memory of each device that has one.
    std::vector<std::optional<Estimate>> estimates;
    std::size_t memory = 0;
    bool batchable = false;  ///< It never waits and is sure to end, so it can share a lane with other tiny tasks.
    std::size_t launches = 1;
    bool may_be_endless = false;

    bool runs_on(std::size_t device) const { return estimates[device].has_value(); }
    bool runs_somewhere() const { return std::ranges::any_of(estimates, &std::optional<Estimate>::has_value); }
    double seconds_on(std::size_t device) const { return estimates[device]->total_s(); }

    /// The first of its devices for which `cost(device)` is least.
    template <class Cost>
    std::size_t device_of_least(const Cost& cost) const {
        std::optional<std::size_t> best;
        for (std::size_t device = 0; device < estimates.size(); ++device) {
            if (runs_on(device) && (!best || cost(device) < cost(*best))) best = device;
        }
        return best.value();
    }
};

}  // namespace pdlb::schedule
