#pragma once

#include <span>

#include "schedule/task.hpp"

namespace pdlb::schedule {

/// Seconds that no schedule of `tasks` can beat: the best makespan if tasks could be cut into pieces and shared among
/// devices at will, or the longest task on its fastest device if that is more.
double makespan_lower_bound(const Machine& machine, std::span<const Task> tasks);

}  // namespace pdlb::schedule
