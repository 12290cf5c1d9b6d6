#pragma once

#include "schedule/policy.hpp"

namespace pdlb::core {

/// The default policy, which aims at the shortest makespan. It plans each device's deque by comparative advantage,
/// counting what tasks cost each other (see Load), and a device steals only a task whose move shortens the run.
std::unique_ptr<Policy> make_auto_policy();

}  // namespace pdlb::core
