#pragma once

#include "pdlb/nest.h"

namespace pdlb::offload {

/// Whether a nest's kernels compute what its loops do. Those of format 1 report no faults, so they do only if their
/// text has nothing that would now be checked or left alone.
bool has_exact_kernels(const pdlb_nest& nest);

}  // namespace pdlb::offload
