#pragma once

namespace pdlb::cc {

/// Has GMP keep its small numbers in a free list, since isl makes millions. Call it before GMP is first used. Only one
/// thread may use GMP from then on.
void pool_small_integers();

}  // namespace pdlb::cc
