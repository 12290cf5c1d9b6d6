#pragma once

#include <cstdint>
#include <vector>

#include "kernel/analysis/ranges.hpp"

namespace pdlb::kernel {

/// A position in `GuardedKernel::sites`.
using SiteId = std::uint32_t;

/// An access to memory. It is in bounds if the `bytes` from `offset` on lie within `size`.
struct BoundedAccess {
    SiteId site = 0;
    RangeId reached = 0;  ///< Empty if the access cannot happen.
    RangeId offset = 0;
    RangeId bytes = 0;
    RangeId size = 0;

    auto operator<=>(const BoundedAccess&) const = default;
};

/// Every access of a kernel that is not always in bounds, in terms of the launch. See bounds_prover.hpp.
struct BoundsModel {
    std::vector<RangeNode> nodes;
    std::vector<BoundedAccess> accesses;
};

}  // namespace pdlb::kernel
