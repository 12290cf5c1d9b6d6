#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

namespace pdlb::test {

/// The range of a test kernel. Its `width` and `height` are a little less, and divide by no factor.
constexpr std::size_t range_x = 48;
constexpr std::size_t range_y = 12;
/// A work-item may touch `sums[me]`, `counts[me]` and this many elements from `out[me * outputs]`, and no others of
/// those buffers.
constexpr std::size_t outputs = 8;

/// A program whose kernel `k` has this body. Its parameters are the float buffers `out`, `sums` and `in`, the uint
/// buffers `counts` and `keys`, the ints `width`, `height`, `passes` and `none`, which is zero, and the float `scale`.
/// The body may use the global ids `x` and `y`, and the linear id `me`.
std::string program_with(const std::string& body);

/// A random body for that kernel, with no data race and no undefined behaviour. One seed in three gives products that
/// cross statements or memory, and one in six gives other operations whose rounding a compiler may change.
std::string generate_body(std::uint32_t seed);

}  // namespace pdlb::test
