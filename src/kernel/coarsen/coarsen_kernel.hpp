#pragma once

#include "kernel/analysis/analysis.hpp"

namespace pdlb::kernel {

/// Answers with a program as `text`, in which each work-item of the kernel does the work of several neighbours, or with
/// an `error`. The caller must know that the kernel sees neither its work-group nor the order of its work-items, and
/// must launch it with buffers that do not overlap and with no offset.
ProgramAnalysis coarsen_kernel(const ProgramSource& source, const MacroValues& macros, const KernelRewrite& rewrite);

}  // namespace pdlb::kernel
