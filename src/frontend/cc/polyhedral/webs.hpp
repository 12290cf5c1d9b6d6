#pragma once

#include <vector>

#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// Statements that pass values to each other in one variable. Each web has storage of its own, afresh for each
/// iteration of its `depth` outer loops, so that reusing a temporary orders nothing.
struct Web {
    std::size_t variable = 0;
    std::string name;
    std::vector<std::size_t> statements;  ///< In the order of the text.
    std::size_t depth = 0;
    isl::union_map flows = no_relation();  ///< From each write to the reads that may see it.
    isl::union_map reads = no_relation();  ///< To its storage.
    isl::union_map writes = no_relation();
};

/// From each instance to its time in the program.
isl::union_map original_order(const Nest& nest);

/// Makes a variable of each temporary array whose values never outlast a pass of some loop.
void privatize_arrays(Nest& nest);

/// Adds what brings variables' first values in and takes their last ones out, and drops statements that nothing needs.
void connect_variables(Nest& nest);

std::vector<Web> find_webs(Nest& nest);

/// Where each pass works a variable out afresh and only the last value is used, as with a residual, drops the others.
/// True if it has, and the webs must be found again.
bool drop_unused_passes(Nest& nest, const std::vector<Web>& webs);

}  // namespace pdlb::cc
