#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "io/jobfile/expression.hpp"
#include "io/jobfile/text_template.hpp"
#include "job/steps.hpp"

namespace pdlb::io {

struct ArgumentDefinition {
    enum class Kind { buffer, numbers, local, bytes, sampler, null };

    Kind kind = Kind::numbers;
    BufferIndex buffer = 0;
    std::vector<Expression> numbers;  ///< For local memory, its size.
    std::optional<DataType> type;
    SamplerArgument sampler;
};

struct LaunchDefinition {
    std::size_t number = 0;  ///< Among the job's launch steps.
    TextTemplate kernel;
    std::vector<Expression> global;
    std::vector<Expression> local;
    std::vector<Expression> offset;
    std::vector<ArgumentDefinition> arguments;
};

struct StepDefinition;

struct ForDefinition {
    std::size_t depth = 0;
    Expression from;
    Expression to;
    Expression step;
    std::optional<Expression> condition;
    std::vector<StepDefinition> steps;
};

struct WhileDefinition {
    Expression condition;
    Expression max;
    std::vector<StepDefinition> steps;
};

struct SwapDefinition {
    BufferIndex first = 0;
    BufferIndex second = 0;
};

struct FillDefinition {
    BufferIndex buffer = 0;
    std::vector<Expression> value;
    Expression at;
    std::optional<Expression> count;
};

struct CopyDefinition {
    BufferIndex from = 0;
    BufferIndex to = 0;
    Expression start;
    Expression at;
    std::optional<Expression> count;
};

struct StepDefinition {
    std::variant<LaunchDefinition, ForDefinition, WhileDefinition, SwapDefinition, FillDefinition, CopyDefinition>
        action;
    Place place;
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
