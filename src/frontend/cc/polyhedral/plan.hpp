#pragma once

#include <functional>
#include <string>
#include <vector>

#include "frontend/cc/polyhedral/scheduling.hpp"

namespace pdlb::cc {

/// A launch, or a loop on the host. Inside a loop, its counter is one more parameter.
struct Step {
    /// From instances to their work-item, within which they keep the program's order; or to the counter's value.
    isl::union_map values = no_relation();
    std::string counter;  ///< Empty for a launch.
    std::vector<Step> body;
    bool is_wavefront = false;

    bool is_launch() const { return counter.empty(); }
    /// Zero for a launch of one work-item.
    unsigned rank() const { return rank_of(images_of(values)); }
    /// Of a loop, the instances of the pass that its counter names.
    isl::union_set one_pass() const {
        return values.intersect_range(isl::union_set(box_at({parameter(counter)}, {1}))).domain();
    }
};

constexpr std::size_t most_nested_loops = 3;

inline std::string counter_at(std::size_t depth) {
    return "step" + std::to_string(depth);
}

struct Plan {
    std::vector<Step> steps;
    double cost_ns = 0;  ///< On a GPU, at the usual sizes.

    bool has_parallel_launch() const;
};

/// Visits each step before those inside it, with the counters of the loops round it.
void for_each_step(const std::vector<Step>& steps, const std::function<void(const Step&, const Names&)>& visit,
                   const Names& counters = {});

/// Keeps every dependence. Of the plans that it tries, it takes the quickest that has a parallel launch.
Plan make_plan(const AnalyzedNest& nest, const Units& units);

}  // namespace pdlb::cc
