#pragma once

// Questions about the order of one set of instances.

#include <optional>
#include <vector>

#include "frontend/cc/polyhedral/analysis.hpp"

namespace pdlb::cc {

/// From instances to the units that are scheduled. A unit's own instances always run together, in their first order.
using Units = isl::union_map;

/// The strongly connected components of the units, in an order in which they can run.
std::vector<Units> components_of(const AnalyzedNest& nest, const Units& units);

/// The outermost level of the schedule that isl finds.
struct OuterBand {
    isl::union_map values;  ///< From instances.
    bool is_parallel;       ///< If not, it has one dimension, which may be a wavefront.
};
std::optional<OuterBand> outer_band_of(const AnalyzedNest& nest, const Units& units);

/// From instances to the iterator of the program's outermost loop that they all share and that makes several passes.
std::optional<isl::union_map> outer_loop_of(const AnalyzedNest& nest, const Units& units);

/// The same instances as more units, cut at a row or column that all the others depend on, such as a pivot's.
std::optional<Units> cut_at_pivots(const AnalyzedNest& nest, const Units& units);

}  // namespace pdlb::cc
