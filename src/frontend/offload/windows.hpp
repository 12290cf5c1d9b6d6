#pragma once

#include <map>
#include <span>
#include <string>

#include "frontend/offload/memory_map.hpp"
#include "pdlb/nest.h"

namespace pdlb::offload {

/// By row, the columns that may be read there.
using RowWindows = std::map<long, pdlb_nest_range>;

struct WindowSearch {
    std::string objection;             ///< Empty if every window was found.
    std::map<int, RowWindows> tables;  ///< By datum.
};

/// Works out a nest's terms, and widens the `ranges` of its windowed arrays. It reads only memory that `map` has.
WindowSearch find_windows(const pdlb_nest& nest, const long* sizes, void* const* addresses, MemoryMap& map,
                          std::span<pdlb_nest_range> ranges);

}  // namespace pdlb::offload
