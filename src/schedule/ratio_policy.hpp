#pragma once

#include "schedule/policy.hpp"

namespace pdlb::core {

/// The published method for images. Each device is timed on one task while the others wait. The rest are grouped, in
/// order, into splits of whole tasks, and each split is shared out in the whole-number ratio of those times.
std::unique_ptr<Policy> make_ratio_policy(const Machine& machine);

}  // namespace pdlb::core
