#pragma once

#include <string>

#include "frontend/cc/polyhedral/storage.hpp"

namespace pdlb::cc {

/// C to put round the original loops, which then run only if the pool has not done their work. It has no line break,
/// so the program's line numbers stay.
struct CallSite {
    std::string before;
    std::string after;
};

CallSite write_call_site(const AnalyzedNest& nest, const StoredPlan& plan, const std::string& symbol);

}  // namespace pdlb::cc
