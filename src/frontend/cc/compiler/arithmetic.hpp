#pragma once

namespace pdlb::cc {

/// What the host's compiler does with floating-point code under the options of one call.
struct Arithmetic {
    bool is_fast = false;  ///< Under -ffast-math, results need not be the same to the last bit.
    bool may_reorder_sums = false;
    bool sets_errno = true;
    bool may_fuse = false;  ///< It may fuse a multiplication and an addition.
    bool is_optimized = true;
    bool has_openmp = false;  ///< So its directives say which loops and sums may go in any order.
};

}  // namespace pdlb::cc
