#pragma once

#include <vector>

#include "frontend/cc/compiler/arithmetic.hpp"
#include "frontend/cc/compiler/function_facts.hpp"
#include "frontend/cc/compiler/team.hpp"
#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

struct ReadRegion {
    /// The first has every sum in its order. Each other makes partial sums in the loops of one depth.
    std::vector<Nest> forms;
    std::vector<Names> spread_sums;  ///< By form.
    Names ordered_sums;              ///< Floating sums that the options forbid spreading.
    std::optional<Unfit> uncounted;  ///< Why its first data-dependent loop is so.
    /// Loops that became part of a statement, since they stand in a `switch`, or under control that depends on data.
    std::vector<const clang::ForStmt*> hidden_loops;
    bool hides_called_loop = false;  ///< Likewise, of a function that it calls.
};

/// `team` is null unless the region is a loop that a running team shares. Throws Unfit.
ReadRegion read_region(const FunctionFacts& facts, const Region& region, const Arithmetic& arithmetic,
                       const Team* team);

}  // namespace pdlb::cc
