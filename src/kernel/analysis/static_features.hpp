#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace pdlb::kernel {

/// The static features of the PDLB paper, in its order.
// clang-format off
enum class StaticFeature : std::uint8_t {
    returns, control, allocas, loads, stores, float_mul, int_mul, float_div, int_div, compares, float_add,
    int_add, float_sub, int_sub, calls, functions, blocks, instructions, float_ops, int_ops, loop_ops, loops
};

inline constexpr std::array<std::string_view, 22> static_feature_names{
    "returns", "control", "allocas", "loads", "stores", "float_mul", "int_mul", "float_div", "int_div", "compares",
    "float_add", "int_add", "float_sub", "int_sub", "calls", "functions", "blocks", "instructions", "float_ops",
    "int_ops", "loop_ops", "loops"};
// clang-format on

/// Counts on the unoptimised IR of a kernel and of the functions that it calls.
struct StaticFeatures {
    std::array<std::uint64_t, static_feature_names.size()> counts{};

    std::uint64_t& operator[](StaticFeature feature) { return counts[static_cast<std::size_t>(feature)]; }
    std::uint64_t operator[](StaticFeature feature) const { return counts[static_cast<std::size_t>(feature)]; }
};

}  // namespace pdlb::kernel
