#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "schedule/sharing/method.hpp"

namespace pdlb::sim {

/// An invented cluster, and its work. Each node runs one job at a time, oldest first.
struct Scenario {
    std::string sharing = "auto";
    std::uint32_t threshold = schedule::SharingOptions{}.threshold;
    std::uint32_t poll_limit = schedule::SharingOptions{}.poll_limit;
    std::uint64_t seed = 1;

    std::size_t nodes = 1;
    /// The fastest node's speed over the slowest's. Speeds are spread evenly in their logarithm, with a mean of 1.
    double spread = 1;
    std::size_t sources = 0;  ///< Jobs arrive at the first so many nodes. Zero for all.

    std::size_t jobs = 100'000;
    double job_s = 1;             ///< The mean time at speed 1. Times are exponential,
    std::vector<double> times_s;  ///< or else drawn from these, whose mean that is.
    double noise = 0;             ///< Methods are told each time multiplied by exp(noise × a standard normal number).
    /// Jobs arrive at random times, bringing this part of the work that the cluster can do. Zero for a pool, as in
    /// pdlb-cluster: node 0 distributes all the jobs at the start, and gets a message with each one's result.
    double load = 0;

    double delay_s = 1e-3;         ///< A message's time on the way.
    double message_cost_s = 1e-4;  ///< What it takes from its sender's jobs, and again from its receiver's.
    double move_cost_s = 1e-4;     ///< What a job that changes nodes takes from its new node's.

    /// How long a full battery lasts a busy node, on average; zero for none. Batteries start between 30% and 100% full,
    /// differ in size by up to 3×, and last 3× as long on an idle node. Each 1% of the charge holds a random amount. A
    /// node that runs out loses its jobs.
    double battery_s = 0;
    double reserve = 0.05;  ///< The charge at which a node is near empty.
};

struct ScenarioResult {
    double finished = 0;  ///< Jobs.
    double lost = 0;      ///< With the nodes that ran out.
    /// Messages or queues outgrew the bounds in docs/limits.md, and the simulation ended early.
    bool is_unstable = false;
    double makespan_s = 0;
    double efficiency = 0;  ///< The finished work over what all nodes could do in the makespan.
    double response_s = 0;  ///< The mean from arrival to end. With a load, the first 10% of the jobs is left out.
    double messages = 0;
    double moves = 0;  ///< Of the finished jobs.
};

/// Drives the real sharing methods on a virtual clock. The seed alone decides the nodes and the jobs, so all methods
/// meet the same ones. Throws InputError for an unknown method.
ScenarioResult simulate_cluster(const Scenario& scenario);

}  // namespace pdlb::sim
