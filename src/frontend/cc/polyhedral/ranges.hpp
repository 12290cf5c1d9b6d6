#pragma once

#include <optional>
#include <string>
#include <vector>

#include "frontend/cc/polyhedral/kernel_writer.hpp"

namespace pdlb::cc {

/// What the running program must know of an array, as C for pdlb/nest.h.
struct ArrayRange {
    std::string flags;
    /// Fills `range`, or returns 0 if a subscript spans more than a row, which the dependences take it not to.
    std::string lines;
    /// Of a table of rows: fills `columns` for the row `row`.
    std::string column_lines;
};

/// Throws Unfit.
ArrayRange range_of(const AnalyzedNest& nest, std::size_t array, const std::string& range);

/// Whether devices can share a launch along its last dimension, which they can if each index writes only rows of its
/// own. If so: for each of the kernel's data, the rows that belong to each index, or zero if it does not divide.
std::optional<std::vector<long>> rows_for_sharing(const AnalyzedNest& nest, const Arrangement& arrangement,
                                                  const std::vector<Datum>& arguments);

}  // namespace pdlb::cc
