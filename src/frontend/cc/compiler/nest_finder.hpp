#pragma once

#include <vector>

#include "frontend/cc/compiler/arithmetic.hpp"
#include "frontend/cc/compiler/function_facts.hpp"
#include "frontend/cc/polyhedral/translation.hpp"

namespace pdlb::cc {

/// One or more loop nests of a function, and what can be done with them.
struct Finding {
    Region region;
    std::optional<PlannedNest> plan;  ///< None if they are left alone.
    Names notes;                      ///< Why, or what else the user should know.
};

/// The outermost loops that can run on the pool, with neighbours joined so that their data stays on the device; and
/// each loop outside those that cannot. In the order of the text.
std::vector<Finding> find_nests(const clang::FunctionDecl& function, const Arithmetic& arithmetic);
/// Likewise for loops in a row that are too small to gain alone, but stand between nests that hold their arrays.
std::vector<Finding> find_followers(const clang::FunctionDecl& function, const Region& loops,
                                    const Arithmetic& arithmetic);

}  // namespace pdlb::cc
