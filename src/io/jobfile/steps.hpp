#pragma once

#include <functional>
#include <vector>

#include "io/jobfile/expression.hpp"
#include "io/jobfile/text_template.hpp"
#include "job/steps.hpp"

namespace pdlb::io {

class StepWalk;

/// A step as it was written, which any of its definition's jobs can take.
struct StepDefinition {
    std::function<void(StepWalk&)> take;
    bool needs_data = false;  ///< It cannot be traced. A loop's condition does not count.
};

struct StepsDefinition {
    std::vector<StepDefinition> steps;
    std::size_t launch_steps = 0;
    std::size_t loop_depth = 0;
    Digest digest;                          ///< Of the steps as they were written.
    std::vector<std::uint32_t> parameters;  ///< Those that they mention, in order of first mention.
};

/// Reads a job's `steps`, or the one launch that stands in their place.
StepsDefinition read_steps(const JsonValue& job, Names& names);

/// Takes the instance's steps, in order.
void run_steps(const Instance& instance, StepRunner& runner);

}  // namespace pdlb::io
