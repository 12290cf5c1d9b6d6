#pragma once

#include <functional>
#include <vector>

#include "frontend/cc/polyhedral/nest.hpp"
#include "frontend/cc/polyhedral/webs.hpp"

namespace pdlb::cc {

/// A nest with its dependences. Making one throws Unfit.
struct AnalyzedNest : Nest {
    explicit AnalyzedNest(const Nest& found);

    /// The accesses to an array that `is_wanted` takes, from instances to elements.
    isl::union_map accesses_to(std::size_t array, const std::function<bool(const Effect&)>& is_wanted) const;
    /// Every element of an array that may be read or written. None if no statement uses it.
    std::optional<isl::set> reach_of(std::size_t array) const;

    std::vector<Web> webs;
    isl::union_map order = no_relation();
    /// Every pair of instances that must keep its order: they share storage, and one writes it.
    isl::union_map dependences = no_relation();
    /// One value for each size, at which plans are compared.
    isl::set usual_sizes = always();
};

}  // namespace pdlb::cc
