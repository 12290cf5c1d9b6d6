#pragma once

#include <functional>
#include <vector>

#include "frontend/cc/polyhedral/nest.hpp"
#include "frontend/cc/polyhedral/webs.hpp"

namespace pdlb::cc {

/// A nest with its dependences. Making one throws Unfit.
struct AnalyzedNest : Nest {
    explicit AnalyzedNest(const Nest& found);

    using Filter = std::function<bool(const Access&)>;

    /// The accesses to an array that `is_wanted` takes, from instances to elements.
    isl::union_map elements_in(std::size_t array, const Filter& is_wanted) const;
    isl::union_map accesses_to(std::size_t array, const std::function<bool(const Effect&)>& is_wanted) const;
    /// Those pairs of instances whose first runs before their second.
    isl::union_map in_order(const isl::union_map& pairs) const;
    /// Every element of an array that affine subscripts may reach. None if there are none.
    std::optional<isl::set> reach_of(std::size_t array) const;

    std::vector<Web> webs;
    isl::union_map order = no_relation();
    /// Every pair of instances that must keep its order: they share storage, and one writes it.
    isl::union_map dependences = no_relation();
    /// By statement, what `instance_ns` has found.
    mutable std::map<std::string, double> known_instance_ns;
    mutable std::map<std::size_t, std::optional<isl::set>> known_reaches;
    /// One value for each size, at which plans are compared.
    isl::set usual_sizes = always();
};

}  // namespace pdlb::cc
