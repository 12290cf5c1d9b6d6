#pragma once

#include "job/signature.hpp"
#include "job/steps.hpp"

namespace pdlb::kernel {

/// The largest work-group of at most `max_items` that divides `global`, filled from the first dimension on.
Extent largest_work_group(const Extent& global, std::size_t max_items = 256);

/// The local size that a launch must have on every device, alone, fused or split, to give the same results. It has no
/// dimensions if any will do.
Extent fixed_work_group(const Launch& launch, const KernelSignature& kernel);

}  // namespace pdlb::kernel
