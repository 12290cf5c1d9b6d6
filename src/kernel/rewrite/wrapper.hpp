#pragma once

// OpenCL C for a wrapper: a kernel of ours that computes the arguments of a user's kernel, and then runs its code.

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "job/program.hpp"
#include "job/signature.hpp"

namespace pdlb::kernel {

/// A wrapper's parameter has the name of the one that it is passed on to, after this.
constexpr std::string_view wrapped_parameter_prefix = "pdlb_for_";

struct Wrapper {
    std::string name;
    std::string preamble;                 ///< Goes before the whole program.
    std::vector<std::string> parameters;  ///< Declarations.
    std::string prologue;                 ///< Statements that come first.
    /// An expression for each of the kernel's parameters. An image or a sampler must be passed on as it is.
    std::vector<std::string> arguments;
};

/// False unless the analysis has proven that a wrapper keeps the kernel's meaning.
bool can_wrap(const KernelSignature& kernel);

/// The wrapper's own name for what it passes on for the parameter at `position`, and the declaration of that.
std::string wrapper_name_of(const KernelSignature& kernel, std::size_t position);
std::string wrapper_declaration_of(const KernelSignature& kernel, std::size_t position);

/// Makes a built-in `function` of a dimension `d`, such as get_group_id, give `value` for `dimension`.
std::string replace_builtin(std::string_view function, std::size_t dimension, std::string_view value);

/// `program`, which `kernel` must be the analysis of, with the wrapper. That calls the kernel where it may. Otherwise
/// it takes the kernel's place, and so keeps its attributes and its local arrays.
std::shared_ptr<const ProgramSource> wrap_kernel(const ProgramSource& program, const KernelSignature& kernel,
                                                 const Wrapper& wrapper);

}  // namespace pdlb::kernel
