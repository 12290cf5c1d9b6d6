#pragma once

#include <string>

#include "compare/comparison.hpp"

namespace pdlb::bench {

/// A table with a bar for each contender.
std::string comparison_table(const Comparison& comparison);
std::string comparison_json(const Comparison& comparison);
std::string comparison_svg(const Comparison& comparison);

}  // namespace pdlb::bench
