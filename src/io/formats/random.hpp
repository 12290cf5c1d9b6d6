#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "job/buffer.hpp"

namespace pdlb::io {

/// Scalars drawn evenly from [min, max). Each depends only on the seed and its position, on every machine and in every
/// release. With no `max`, floating types end at 1, and integer types include their largest value.
/// Throws InputError if the range is empty or does not fit the type.
std::shared_ptr<const Source> random_source(Scalar scalar, std::uint64_t seed, Number min, std::optional<Number> max);

}  // namespace pdlb::io
