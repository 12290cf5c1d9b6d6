#pragma once

#include "schedule/policy.hpp"

// The policies that use no prediction. Under each, a task that its device cannot take goes to one that can.

namespace pdlb::core {

/// Order of arrival, to the first free device that `selector` matches.
std::unique_ptr<Policy> make_arrival_policy(std::string selector);
/// Shuffled, then dealt to the devices in turn.
std::unique_ptr<Policy> make_alternate_policy(std::uint64_t seed);
/// Of the tasks added together, the half with more data goes to the GPUs and the rest to the CPUs.
std::unique_ptr<Policy> make_input_size_policy();

}  // namespace pdlb::core
