#pragma once

#include <string>

#include "frontend/cc/polyhedral/analysis.hpp"

namespace pdlb::cc {

/// What the running program must know of an array, as C for pdlb/nest.h.
struct ArrayRange {
    std::string flags;
    /// Fills `range`, or returns 0 if a subscript leaves its row, which the dependences take it not to.
    std::string lines;
    /// Of a table of rows: fills `columns` for the row `row`.
    std::string column_lines;
};

/// Throws Unfit.
ArrayRange range_of(const AnalyzedNest& nest, std::size_t array, const std::string& range);

}  // namespace pdlb::cc
