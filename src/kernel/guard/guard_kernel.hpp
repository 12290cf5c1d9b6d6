#pragma once

#include <string>

#include "kernel/analysis/analysis.hpp"

namespace pdlb::kernel {

/// Rewrites one kernel, with the functions that it calls, to check its accesses. `source` must be the text of an
/// analysis that is a proof. The result has only `guarded`, or else an `error` that says why the kernel cannot be.
ProgramAnalysis guard_kernel(const ProgramSource& source, const MacroValues& macros, const std::string& kernel);

}  // namespace pdlb::kernel
