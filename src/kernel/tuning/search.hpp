#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "kernel/tuning/search_space.hpp"

namespace pdlb::kernel {

/// The measure of a launch's size. It is never zero.
inline double operations_of(const LaunchWork& work) {
    return 1 + work.operations * work.work_items;
}

/// One timed launch.
struct Sample {
    Variant variant;
    double seconds = 0;
    double operations = 0;  ///< Of the launch as it is written, so that launches of similar sizes can be compared.
};

/// Hill climbing over the variants of one kernel, for launches of one size on one device. It is a state machine, with
/// no clock and no OpenCL. A *cost* is a launch's seconds for each operation. Disturbances only add time, so a variant
/// is judged by its least cost.
struct Search {
    /// Trials may lose this share of the kernel's time, beyond what tuning has saved.
    static constexpr double loss_share = 0.04;

    struct Trial {
        unsigned samples = 0;
        unsigned wins = 0;
        bool is_over = false;
    };

    Variant best;
    Variant hint;  ///< The winner for a similar size, which is tried before the neighbours of the best.
    std::vector<double> best_costs;  ///< The latest few.
    double written_cost = 0;         ///< Zero until the kernel has been timed as it is written.
    unsigned written_samples = 0;
    std::map<Variant, Trial> trials;
    double launch_s = 0;  ///< Of the best variant.
    double total_s = 0;
    double credit_s = 0;  ///< What trials may still lose.

    /// The variants to try within the next `launches`, one launch each. `is_ready` says whether one can be launched
    /// now, and may arrange that for later.
    std::vector<Variant> next_trials(const SearchSpace& space, std::size_t launches,
                                     const std::function<bool(const Variant&)>& is_ready) const;
    /// Learns from some of `launches`. They are `is_noisy` if other jobs, or the data, may have changed their times.
    void learn(std::span<const Sample> samples, std::size_t launches, bool is_noisy);
    /// Whether the best variant has been timed often enough to compare others with it.
    bool is_best_timed() const { return best_costs.size() >= 2; }
    /// For a variant that cannot be built or launched.
    void give_up(const Variant& variant);
    /// Of the best variant over the kernel as it is written. Zero if that is not known.
    double speedup() const;

private:
    void judge(const Sample& sample, bool is_noisy);
    void note_written(double cost);
};

}  // namespace pdlb::kernel
