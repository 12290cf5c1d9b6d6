#pragma once

#include <cstddef>
#include <vector>

namespace pdlb::kernel {

/// The ways in which a kernel's floating-point results could depend on what its compiler can see. The defaults assume
/// the worst.
struct Rounding {
    bool has_floats = true;
    /// A product may reach a sum in another expression. NVIDIA's compiler fuses the two, or not, by their other uses.
    bool has_loose_products = true;
    /// An inexact operation has an operand that unrolling or store forwarding may turn into a constant. A compiler
    /// then folds it with other roundings, or multiplies by a reciprocal.
    bool has_latent_constants = true;
    /// It has an operation whose scalar and vector forms may differ, such as `sin` or a cast of a float to `uint`.
    bool has_approximations = true;
};

/// What is proven of a kernel for the sake of tuning. The defaults assume the worst.
struct TuningFacts {
    /// It has no atomics, volatile accesses, fences or printf, so the order of its work-items cannot show.
    bool is_order_free = false;
    /// It has no barrier, and each of its accesses to a buffer is known to go through a parameter.
    bool may_restrict = false;
    /// A loop stores to one buffer and loads from another, which `restrict` would let the compiler reorder.
    bool is_bound_by_aliasing = false;
    bool has_loops = true;
    /// The offsets in the text of its loops that are worth unrolling, in rising order.
    std::vector<std::size_t> short_loops;
    /// The positions of the integer parameters that it uses, but never turns into floating-point numbers.
    std::vector<std::size_t> specializable;
    Rounding rounding;
};

}  // namespace pdlb::kernel
