#pragma once

#include "frontend/cc/polyhedral/nest.hpp"

namespace pdlb::cc {

/// Finds the elements of each access. An array with subscripts such as `i * n + j` gains a dimension for each stride;
/// that no subscript spans more than its extent is left to be checked when the nest runs. Throws Unfit.
void shape_arrays(Nest& nest);

/// The elements that an access reaches, once its subscripts are affine.
isl::union_map elements_of(Nest& nest, const Statement& statement, const Access& access);

}  // namespace pdlb::cc
