#pragma once

// An array's window is the stretch of it that accesses with no affine subscripts may reach.

#include <string>
#include <vector>

#include "frontend/cc/polyhedral/kernel_writer.hpp"

namespace pdlb::cc {

/// Throws Unfit unless the end of each window can be found before the nest runs.
void require_bounded_windows(const AnalyzedNest& nest);

/// How the library finds the windows, as C for pdlb/nest.h.
struct WindowCode {
    std::string terms;  ///< Lines of a table of `struct pdlb_nest_term`.
    std::size_t term_count = 0;
    std::string given;  ///< Lines that fill `intervals` for the terms that are given.
};

WindowCode write_windows(const AnalyzedNest& nest, const std::vector<Datum>& data);

}  // namespace pdlb::cc
