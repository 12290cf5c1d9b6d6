#pragma once

#include <optional>
#include <vector>

#include "frontend/cc/polyhedral/kernel_writer.hpp"

namespace pdlb::cc {

/// Whether devices can share a launch along its last dimension, which they can if each index writes only rows of its
/// own. If so: for each of the kernel's data, the rows that belong to each index, or zero if it does not divide.
std::optional<std::vector<long>> rows_for_sharing(const AnalyzedNest& nest, const Arrangement& arrangement,
                                                  const std::vector<Datum>& arguments);

}  // namespace pdlb::cc
