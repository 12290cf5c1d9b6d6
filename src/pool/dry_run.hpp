#pragma once

#include "pool/intake.hpp"

namespace pdlb::core {

/// LocalExecutor::plan.
std::vector<Outcome> plan_jobs(std::vector<Submission> jobs, Intake& intake, const Machine& machine,
                               const ExecutorOptions& options);

}  // namespace pdlb::core
