#pragma once

#include <set>
#include <vector>

#include "frontend/cc/polyhedral/plan.hpp"
#include "job/device_info.hpp"

namespace pdlb::cc {

/// How a launch's instances are laid out for neighbouring accesses.
struct Arrangement {
    Arrangement(const AnalyzedNest& nest, const Step& launch);

    /// The points that each work-item takes in each dimension: one on a GPU, and a tile on a CPU.
    std::vector<long> tile_on(DeviceKind kind) const;
    std::vector<long> work_group_on(DeviceKind kind) const;

    /// From instances to points of at most three dimensions. Along the first, accesses are most nearly adjacent.
    isl::union_map points = no_relation();
    unsigned rank = 0;
    /// The program's loops that still make several passes at one point.
    std::set<std::size_t> serial_loops;
    bool has_far_steps = false;  ///< Even along the first dimension.
    bool is_heavy = false;       ///< A point's work is in loops or functions, so few points make a good share.
};

}  // namespace pdlb::cc
