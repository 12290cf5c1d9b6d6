#pragma once

#include <string>
#include <string_view>

#include "job/job.hpp"
#include "kernel/analysis/guarded_kernel.hpp"

// What users are told about guards.

namespace pdlb::device {

/// The error of a job whose kernel has strayed.
std::string describe_stray(std::string_view kernel, const kernel::GuardedKernel& code,
                           const kernel::StrayRecord& record, const JobSpec& job);

// These warnings are the same for all jobs, so that each is given once.
std::string describe_near_read(std::string_view kernel, const kernel::GuardedKernel& code,
                               const kernel::StrayRecord& record);
std::string describe_unguarded(std::string_view kernel, std::string_view reason);

}  // namespace pdlb::device
