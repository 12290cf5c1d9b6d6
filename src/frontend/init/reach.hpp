#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "job/steps.hpp"
#include "kernel/analysis/analysis.hpp"

namespace pdlb::init {

/// An offset beyond this comes of a bound that the analysis has lost, or of sizes that must shrink.
constexpr std::int64_t farthest_offset = std::int64_t{1} << 28U;

/// How far a launch goes into a buffer, an image or local memory.
struct BufferReach {
    double bytes = 0;           ///< For an image, pixels along either side.
    bool is_bounded = true;     ///< Whatever the data. If not, `bytes` is for the given data, or comes from samples.
    bool may_underrun = false;  ///< A sampled work-item goes before its start.
};

/// What the analysis expects of a launch whose buffers are as large as it needs.
struct Reach {
    std::vector<BufferReach> parameters;
    std::size_t accesses = 0;
    std::size_t unreached = 0;  ///< Accesses that cannot happen.
    /// Accesses that may leave an array or go before a buffer, and divisions by zero.
    std::size_t faults = 0;
    std::size_t doubts = 0;         ///< Accesses to buffers that have no bound, though no sample strays.
    std::size_t unended_loops = 0;  ///< Those that data does not control, and whose end was not found.
    double overshoot = 0;           ///< How often the farthest sampled address must halve to fit any buffer.
    bool is_proven = false;         ///< No access can stray, whatever the data.
};

/// `launch` has a local size, and numbers or bytes for its values. Images report `image_side` as their size, and every
/// integer in memory is taken to be `data` where it could otherwise lead anywhere.
Reach reach_of(const kernel::KernelAnalysis& kernel, const Launch& launch, std::size_t image_side, int data);

}  // namespace pdlb::init
