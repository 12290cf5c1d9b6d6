#pragma once

#include <map>
#include <set>
#include <span>
#include <string>

#include "frontend/offload/held_arrays.hpp"
#include "frontend/offload/kept_arrays.hpp"
#include "pdlb/nest.h"

namespace pdlb::offload {

/// By row, the columns that may be read there.
using RowWindows = std::map<long, pdlb_nest_range>;

struct WindowSearch {
    std::string objection;             ///< Empty if every window was found.
    std::map<int, RowWindows> tables;  ///< By datum.
    double long_scans_s = 0;           ///< Spent on arrays that are large enough to be kept.
    double kept_scans_s = 0;           ///< The part of that which the next call is spared, unless they change.
    /// The data whose windows go to the end of a mapping. What lies after such an array may be freed at any time, or
    /// be past the end of a file, so only `try_to_copy` may read them.
    std::set<int> guessed;
};

/// Works out a nest's terms, and widens the `ranges` of its windowed arrays. It reads only memory that `map` has.
/// `kept` and `held` may be null.
WindowSearch find_windows(const pdlb_nest& nest, const long* sizes, void* const* addresses, MemoryMap& map,
                          KeptArrays* kept, HeldArrays* held, std::span<pdlb_nest_range> ranges);

}  // namespace pdlb::offload
