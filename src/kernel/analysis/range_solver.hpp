#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernel/analysis/ranges.hpp"

// Finds the ranges of a list of nodes. Loops' variables are widened until they are stable, and then narrowed.

namespace pdlb::kernel {

constexpr int max_widening_passes = 200;
constexpr int narrowing_passes = 3;

/// One pass over the nodes from `first` on, which leaves those that come from the launch as they are. True if a loop's
/// variable has changed.
bool update_ranges(std::span<const RangeNode> nodes, std::span<Range> ranges, RangeId first, bool widens);

/// `ranges` has those of the nodes that come from the launch, and is empty elsewhere. None if the loops do not settle.
std::optional<std::vector<Range>> solve_ranges(std::span<const RangeNode> nodes, std::vector<Range> ranges);

}  // namespace pdlb::kernel
