#pragma once

// OpenCL C for a wrapper: a kernel of ours that calls a user's kernel as a function.

#include <memory>
#include <string>
#include <string_view>

#include "job/program.hpp"
#include "job/signature.hpp"

namespace pdlb::core {

/// False if the program names a built-in function that a wrapper does not replace.
bool can_wrap(const ProgramSource& program);

/// The type with which a wrapper takes what it passes on for `parameter`.
std::string wrapper_type_of(const Parameter& parameter);

/// Makes a built-in `function` of a dimension `d`, such as get_group_id, give `value` for `dimension`.
std::string replace_builtin(std::string_view function, std::size_t dimension, std::string_view value);

/// `program` between `before` and `after`.
std::shared_ptr<const ProgramSource> wrap_program(const std::string& before, const ProgramSource& program,
                                                  const std::string& after);

}  // namespace pdlb::core
