#include "kernel/analysis/ranges.hpp"

#include <algorithm>
#include <bit>
#include <optional>

namespace pdlb::kernel {
namespace {

__extension__ using Wide = __int128;

// clang-format off
constexpr std::array<RangeOpTraits, range_op_count> all_traits{{
    {"constant", 0}, {"any", 0}, {"argument", 1}, {"bytes_of", 0}, {"image_width", 0}, {"image_height", 0},
    {"global_size", 0}, {"global_offset", 0}, {"local_size", 0}, {"group_count", 0},
    {"loop", 2}, {"join", 2}, {"meet", 2}, {"if_reached", 2}, {"index_below", 1}, {"passes", 3},
    {"add", 2}, {"subtract", 2}, {"multiply", 2}, {"multiply24", 2}, {"divide", 2}, {"unsigned_divide", 2},
    {"remainder", 2}, {"unsigned_remainder", 2}, {"shift_left", 2}, {"shift_right", 2}, {"unsigned_shift_right", 2},
    {"bit_and", 2}, {"bit_or", 2}, {"bit_xor", 2}, {"min", 2}, {"max", 2}, {"unsigned_min", 2}, {"unsigned_max", 2},
    {"absolute", 1}, {"truncate", 1}, {"zero_extend", 1},
    {"not_equal", 2}, {"less", 2}, {"greater", 2}, {"unsigned_less", 2}, {"unsigned_greater", 2},
    {"addend", 3}, {"minuend", 3}, {"uncast", 2}}};
// clang-format on

/// A range before it is cut to a width.
struct Exact {
    Wide low = 0;
    Wide high = 0;
};

bool fits(Exact range, unsigned width) {
    const Range all = Range::of_width(width);
    return range.low >= all.low && range.high <= all.high;
}

/// The part of `range` that lies within `limits`.
Range within(Range range, Exact limits) {
    const Wide low = std::max<Wide>(range.low, limits.low);
    const Wide high = std::min<Wide>(range.high, limits.high);
    return low <= high ? Range{std::int64_t(low), std::int64_t(high)} : Range{};
}

Exact sum(Range a, Range b) {
    return {Wide(a.low) + b.low, Wide(a.high) + b.high};
}

Exact difference(Range a, Range b) {
    return {Wide(a.low) - b.high, Wide(a.high) - b.low};
}

/// For an operation that is monotonic in each operand.
template <class Operation>
Exact at_corners(Range a, Range b, Operation operation) {
    const auto [low, high] = std::minmax({operation(Wide(a.low), Wide(b.low)), operation(Wide(a.low), Wide(b.high)),
                                          operation(Wide(a.high), Wide(b.low)), operation(Wide(a.high), Wide(b.high))});
    return {low, high};
}

Exact as_unsigned(Range range, unsigned width) {
    const Wide turn = Wide(1) << width;
    if (range.high < 0) return {range.low + turn, range.high + turn};
    return range.low >= 0 ? Exact{range.low, range.high} : Exact{0, turn - 1};
}

bool is_single(Range range) {
    return range.low == range.high;
}

/// The least number of the form 2^k - 1 that is at least `value`, which is not negative.
std::int64_t all_ones_over(std::int64_t value) {
    return std::int64_t((std::uint64_t{1} << unsigned(std::bit_width(std::uint64_t(value)))) - 1);
}

std::optional<Exact> divided(RangeOp op, Range a, Range b, unsigned width) {
    if (b.low <= 0) return std::nullopt;
    const bool is_signed = op == RangeOp::divide || op == RangeOp::remainder;
    const Exact number = is_signed ? Exact{a.low, a.high} : as_unsigned(a, width);
    if (op == RangeOp::divide || op == RangeOp::unsigned_divide) {
        return Exact{number.low / (number.low < 0 ? b.low : b.high), number.high / (number.high < 0 ? b.high : b.low)};
    }
    if (is_single(b) && number.low >= 0 && number.low / b.low == number.high / b.low)
        return Exact{number.low % b.low, number.high % b.low};
    return Exact{std::clamp<Wide>(number.low, 1 - b.high, 0), std::clamp<Wide>(number.high, 0, b.high - 1)};
}

std::optional<Exact> shifted(RangeOp op, Range a, Range b, unsigned width) {
    if (b.low < 0 || b.high >= width) return std::nullopt;
    if (op == RangeOp::shift_left) return at_corners(a, b, [](Wide x, Wide bits) { return x * (Wide(1) << bits); });
    if (op == RangeOp::shift_right) return at_corners(a, b, [](Wide x, Wide bits) { return x >> bits; });
    const Exact number = as_unsigned(a, width);
    return Exact{number.low >> b.high, number.high >> b.low};
}

std::optional<Exact> bitwise(RangeOp op, Range a, Range b) {
    if (is_single(a) && is_single(b)) {
        const std::int64_t bits = op == RangeOp::bit_and  ? a.low & b.low
                                  : op == RangeOp::bit_or ? a.low | b.low
                                                          : a.low ^ b.low;
        return Exact{bits, bits};
    }
    if (op == RangeOp::bit_xor && b == Range::exactly(-1)) return Exact{~a.high, ~a.low};
    if (op == RangeOp::bit_and && is_single(b) && b.low < 0 && ~b.low == all_ones_over(~b.low))  // It rounds down.
        return Exact{a.low & b.low, a.high & b.low};
    if (op == RangeOp::bit_and && a.low >= 0 && is_single(b) && (~b.low & all_ones_over(a.high)) == 0)
        return Exact{a.low, a.high};
    if (op == RangeOp::bit_and && (a.low >= 0 || b.low >= 0))
        return Exact{0, std::min(a.low >= 0 ? a.high : INT64_MAX, b.low >= 0 ? b.high : INT64_MAX)};
    if (a.low < 0 || b.low < 0) return std::nullopt;
    return Exact{op == RangeOp::bit_or ? std::max(a.low, b.low) : 0,
                 std::min<Wide>(all_ones_over(std::max(a.high, b.high)), Wide(a.high) + b.high)};
}

Range passes_made(const RangeNode& node, Range counter, Range start, Range always) {
    const bool may_wrap = !fits(sum(always, Range::exactly(node.number)), node.width);
    if (may_wrap || node.number == 0) return Range::of_width(64);
    const Exact moved = difference(counter, start);
    const Exact count{0, std::max<Wide>((node.number > 0 ? moved.high : moved.low) / node.number, 0)};
    return fits(count, 64) ? Range{0, std::int64_t(count.high)} : Range::of_width(64);
}

/// None if nothing is known.
std::optional<Exact> computed(const RangeNode& node, Range a, Range b) {
    using enum RangeOp;
    switch (node.op) {
        case add:
            return sum(a, b);
        case subtract:
            return difference(a, b);
        case multiply24:
            if (std::min(a.low, b.low) < 0 || !fits({0, std::max(a.high, b.high)}, 24)) return std::nullopt;
            [[fallthrough]];
        case multiply:
            return at_corners(a, b, std::multiplies());
        case divide:
        case unsigned_divide:
        case remainder:
        case unsigned_remainder:
            return divided(node.op, a, b, node.width);
        case shift_left:
        case shift_right:
        case unsigned_shift_right:
            return shifted(node.op, a, b, node.width);
        case bit_and:
        case bit_or:
        case bit_xor:
            return bitwise(node.op, a, b);
        case min:
            return Exact{std::min(a.low, b.low), std::min(a.high, b.high)};
        case max:
            return Exact{std::max(a.low, b.low), std::max(a.high, b.high)};
        case unsigned_min:
        case unsigned_max: {
            const Exact first = as_unsigned(a, node.width);
            const Exact second = as_unsigned(b, node.width);
            const auto [least_low, most_low] = std::minmax(first.low, second.low);
            const auto [least_high, most_high] = std::minmax(first.high, second.high);
            return node.op == unsigned_min ? Exact{least_low, least_high} : Exact{most_low, most_high};
        }
        case absolute:
            return Exact{std::max<Wide>({0, a.low, -Wide(a.high)}), std::max<Wide>(-Wide(a.low), a.high)};
        case truncate:
            return Exact{a.low, a.high};
        case zero_extend:
            return as_unsigned(a, unsigned(node.number));
        default:
            return std::nullopt;
    }
}

/// What a comparison, or a known result, leaves of an operand.
Range refined(const RangeNode& node, Range a, Range b, Range c) {
    using enum RangeOp;
    const Wide most = Wide(b.high) - node.number;
    const Wide least = Wide(b.low) + node.number;
    switch (node.op) {
        case not_equal:
            if (!is_single(b)) return a;
            return within(a, {Wide(a.low) + (a.low == b.low ? 1 : 0), Wide(a.high) - (a.high == b.low ? 1 : 0)});
        case less:
            return within(a, {a.low, most});
        case greater:
            return within(a, {least, a.high});
        case unsigned_less:
            return b.low >= 0 ? within(a, {0, most}) : a;
        case unsigned_greater:
            return a.low >= 0 && b.low >= 0 ? within(a, {least, a.high}) : a;
        case addend:
            return fits(sum(b, c), node.width) ? within(b, difference(a, c)) : b;
        case minuend:
            return fits(difference(b, c), node.width) ? within(b, sum(a, c)) : b;
        default:
            return b.low >= node.number && fits({0, b.high}, node.width) ? within(b, {a.low, a.high}) : b;
    }
}

}  // namespace

Range Range::of_width(unsigned bits) {
    const auto high = std::int64_t((std::uint64_t{1} << (bits - 1)) - 1);
    return {-high - 1, high};
}

Range join(Range first, Range second) {
    if (first.is_empty() || second.is_empty()) return first.is_empty() ? second : first;
    return {std::min(first.low, second.low), std::max(first.high, second.high)};
}

const RangeOpTraits& traits_of(RangeOp op) {
    return all_traits.at(std::size_t(op));
}

Range apply(const RangeNode& node, Range a, Range b, Range c) {
    if (node.op == RangeOp::constant) return Range::exactly(node.number);
    if (node.op == RangeOp::join || node.op == RangeOp::loop) return join(a, b);
    const std::size_t operands = traits_of(node.op).operands;
    if ((operands > 0 && a.is_empty()) || (operands > 1 && b.is_empty()) || (operands > 2 && c.is_empty())) return {};
    if (node.op == RangeOp::meet) return within(a, {b.low, b.high});
    if (node.op == RangeOp::if_reached) return b;
    if (node.op == RangeOp::index_below) return within({0, INT64_MAX}, {0, Wide(a.high) - 1});
    if (node.op == RangeOp::passes) return passes_made(node, a, b, c);
    if (node.op >= RangeOp::not_equal) return refined(node, a, b, c);
    const std::optional<Exact> result = computed(node, a, b);
    return result && fits(*result, node.width) ? Range{std::int64_t(result->low), std::int64_t(result->high)}
                                               : Range::of_width(node.width);
}

}  // namespace pdlb::kernel
