#pragma once

#include "job/steps.hpp"
#include "kernel/analysis/analysis.hpp"

namespace pdlb::kernel {

struct Traffic {
    double count = 0;  ///< A vector is one access.
    double bytes = 0;
};

/// Loads from, or stores to, global and constant memory and images. Each of the two splits sums to `all`.
struct GlobalAccesses {
    Traffic all;

    // By the distance between the addresses of neighbouring work-items in dimension 0, which decides on a GPU.
    Traffic same;       ///< One address for all.
    Traffic unit;       ///< Adjacent, in either direction.
    Traffic strided;    ///< Further apart.
    Traffic irregular;  ///< Depends on data.

    // By the distance between consecutive iterations of the innermost loop, which decides on a CPU.
    Traffic outside_loops;
    Traffic loop_invariant;
    Traffic loop_unit;
    Traffic loop_strided;
    Traffic loop_irregular;

    /// The 32-byte sectors that a warp of 32 work-items asks for, over 32.
    double sectors = 0;
    /// How often a CPU moves to another 64-byte line. It steps along the innermost loop or, outside loops, from
    /// work-item to work-item.
    double cache_lines = 0;
    /// The part of `cache_lines` with steps of 4 KiB or more, which no prefetcher follows, or that depend on data.
    double far_lines = 0;
    /// The part of `cache_lines` whose step is a multiple of a large power of two, so that few cache sets serve it.
    /// Weighted: 1/4 for a multiple of 512 bytes, 1/2 of 1,024, 3/4 of 2,048, and 1 of 4,096.
    double conflict_lines = 0;
};

/// What one launch does. Counts are means for each work-item of the launch, idle ones included, so a count times
/// `work_items` is the launch's total. An operation on a vector counts once for each component. Every field is finite
/// and not negative.
struct LaunchWork {
    double work_items = 0;
    double group_size = 0;  ///< A guess, where the launch gives no local size.

    double float_ops = 0;  ///< Additions, multiplications, comparisons and conversions. A multiply-add is two.
    double float_divisions = 0;
    double double_ops = 0;  ///< All work in double precision, with divisions and functions weighted by their cost.
    double int_ops = 0;
    double int_divisions = 0;  ///< And remainders, unless by a constant.
    double special_ops = 0;    ///< Weighted by cost: sqrt and native_ functions 1, exp and log 2, sin 3, pow 6.
    double branches = 0;       ///< Conditional ones, without the test that ends each loop.
    double loop_iterations = 0;
    double barriers = 0;
    double global_atomics = 0;
    double local_atomics = 0;
    double contended_atomics = 0;  ///< Those of either kind in which neighbouring work-items hit one address.
    double local_accesses = 0;
    double private_accesses = 0;  ///< To arrays that cannot live in registers.
    GlobalAccesses loads;
    GlobalAccesses stores;

    /// The sum of the operations, branches, iterations and accesses above. The shares below are of this.
    double operations = 0;
    double busiest_operations = 0;  ///< Of the work-item that has most: the critical path.
    double active_fraction = 1;     ///< Of work-items that do 10% or more of what the busiest does.

    double divergent_share = 0;     ///< Under branches or in loops on which neighbouring work-items may disagree.
    double loop_share = 0;          ///< In loops. PoCL vectorises only straight-line code across work-items.
    double barrier_loop_share = 0;  ///< Directly in loops with a barrier, which PoCL turns into straight-line code.
    double chained_share = 0;       ///< In innermost loops where a floating-point result feeds the next iteration.
    double vector_share = 0;        ///< On vector types.
    double guessed_share = 0;       ///< In loops whose trip count is a guess.
    /// Floating-point operations that each wait for one of the iteration before, such as the additions of a sum.
    double chained_ops = 0;

    double local_bytes = 0;      ///< Of each work-group: the kernel's own arrays and its arguments.
    double footprint_bytes = 0;  ///< The distinct global memory that the whole launch touches, roughly.
};

/// Evaluates a kernel's symbolic counts with a launch's sizes and arguments, in bounded time. Arguments that are
/// missing or of the wrong kind are taken as unknown. Safe from any thread.
/// `is_restricted` counts the kernel as it is with `restrict` on its buffers.
LaunchWork launch_work(const KernelAnalysis& kernel, const Launch& launch, bool is_restricted = false);

}  // namespace pdlb::kernel
