#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "frontend/sim/trace.hpp"

namespace pdlb::sim {

struct ReplayOptions {
    std::string policy = "auto";
    /// The scheduler is told each time multiplied by exp(noise × a standard normal number).
    double noise = 0;
    std::uint64_t seed = 1;
    /// Jobs drawn at random, with replacement, for each pool. Zero: all, in the trace's order.
    std::size_t sample = 0;
    std::size_t pools = 1;
};

/// Means over the pools.
struct Replay {
    struct Device {
        std::string id;
        double busy_s = 0;
        double jobs = 0;
        double stolen = 0;
    };

    std::size_t jobs = 0;
    double makespan_s = 0;
    double lower_bound_s = 0;
    double over_lower_bound = 0;
    double utilization = 0;
    std::vector<Device> devices;
};

/// Throws InputError for a wrong policy.
Replay replay(const Trace& trace, const ReplayOptions& options);

std::string replay_text(const Replay& result, const ReplayOptions& options);
std::string replay_json(const Replay& result, const ReplayOptions& options);

}  // namespace pdlb::sim
