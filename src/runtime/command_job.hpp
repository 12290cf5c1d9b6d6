#pragma once

#include <string>
#include <vector>

#include "job/command.hpp"
#include "support/captured_output.hpp"

namespace pdlb::runtime {

/// A command, and what it leaves beside its outcome. The executor fills that in before `on_finish`.
struct CommandJob {
    CommandSpec spec;

    /// What it printed to the streams that have no file. `out` is of its last attempt.
    CapturedOutput out;
    CapturedOutput err;
    /// Absolute paths: the executables of its processes that used OpenCL, and the headers that its kernels included.
    std::vector<std::string> files;
    /// The OpenCL C that it built, as it gave it. An empty one stands for any that is not known, such as that of a
    /// binary. The direct route records none.
    std::vector<std::string> sources;
};

}  // namespace pdlb::runtime
