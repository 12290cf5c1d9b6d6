#pragma once

#include "kernel/analysis/launch_work.hpp"
#include "kernel/analysis/tally.hpp"

namespace pdlb::kernel {

/// Sets `loads`, `stores`, `contended_atomics` and `footprint_bytes`, from how each address moves at a typical
/// work-item and pass.
void describe_accesses(const LoopTally& body, const TermTable& terms, const LaunchGrid& grid, TermEvaluator& evaluate,
                       LaunchWork& work);

}  // namespace pdlb::kernel
