#pragma once

#include "runtime/admission.hpp"

namespace pdlb::runtime {

/// LocalExecutor::plan.
std::vector<Outcome> plan_jobs(std::vector<Submission> submissions, Admission& admission,
                               const schedule::Machine& machine, const ExecutorOptions& options);

}  // namespace pdlb::runtime
