#pragma once

#include <optional>
#include <vector>

#include "frontend/cc/polyhedral/plan.hpp"

namespace pdlb::cc {

/// A buffer on the device, for a web whose values pass between work-items. Its expressions are in sizes.
struct Scratch {
    Names iterators;  ///< Those that need a copy for each of their values.
    Names lows;
    Names extents;
    double usual_elements = 0;
};

/// A plan, and where each web's values are kept under it: in a work-item's own memory, or else in scratch.
struct StoredPlan : Plan {
    std::vector<std::optional<Scratch>> scratch;  ///< By web.
};

/// Temporaries are given scratch where that frees loops, but never much more of it than the nest has data.
StoredPlan plan_with_storage(const AnalyzedNest& nest);

}  // namespace pdlb::cc
