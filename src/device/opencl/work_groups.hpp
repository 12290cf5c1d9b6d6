#pragma once

#include <cstddef>

#include "job/signature.hpp"
#include "job/steps.hpp"

namespace pdlb::device {

/// A work-group size for a launch on a CPU that names none, of at most `max_items`. Left to itself PoCL picks one for
/// each global size, and compiles the kernel again for each; these come from a handful of powers of two.
Extent choose_cpu_work_group(const Extent& global, unsigned compute_units, std::size_t max_items);

/// Likewise, for a kernel that cannot tell which it gets, so that its private arrays fit the stack.
Extent choose_cpu_work_group(const Extent& global, const KernelSignature& kernel, unsigned compute_units,
                             std::size_t max_items = SIZE_MAX);

/// The bytes of stack that a CPU driver's threads have for a work-group's private arrays.
std::size_t thread_stack_bytes();

}  // namespace pdlb::device
