#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "runtime/local_job.hpp"

namespace pdlb::runtime {

/// Why a device has no room for buffers of `bytes` in all, of which the largest has `largest_bytes`. Empty if it has.
std::string why_no_room(const schedule::Machine& machine, const DeviceInfo& device, std::size_t bytes,
                        std::size_t largest_bytes);

/// Whether `count` tasks like `part` are predicted to end so much sooner than the `whole` on `device` that a split
/// pays.
bool gains_by_parts(const schedule::Machine& machine, std::span<const std::optional<Estimate>> whole,
                    std::size_t device, const schedule::Task& part, std::size_t count);

/// Decides how a job that may split is to run, and returns the number of its parts. It splits if it fits no device
/// whole; or, under the policy `auto`, if that is predicted to be faster and it is a large share of `pool_s`, the work
/// of all jobs by Outcome::pooled_s. If it stays whole, the devices that it does not fit now refuse it.
std::size_t choose_parts(LocalJob& job, const schedule::Machine& machine, const std::string& policy, double pool_s);

/// One of `count` parts, as far as the whole job's predictions tell.
schedule::Task task_of_part(const LocalJob& job, const schedule::Machine& machine, std::size_t count);

/// Sets the device and the times of a job from those of its parts.
void sum_up_parts(Outcome& outcome);

}  // namespace pdlb::runtime
