#pragma once

#include "pool/intake.hpp"

namespace pdlb::core {

/// Engine::plan.
std::vector<Outcome> plan_jobs(std::vector<Submission> jobs, Intake& intake, const Machine& machine,
                               const EngineOptions& options);

}  // namespace pdlb::core
