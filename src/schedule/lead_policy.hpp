#pragma once

#include "schedule/policy.hpp"

namespace pdlb::core {

/// The published policy. A task goes to its fastest device, and D_time is its lead over the second fastest: the task
/// that gains most is on top, and the one that loses least by moving is at the bottom. A device whose deque is empty
/// steals, if `steals`, from the bottom of the fullest other.
std::unique_ptr<Policy> make_lead_policy(bool steals);

}  // namespace pdlb::core
