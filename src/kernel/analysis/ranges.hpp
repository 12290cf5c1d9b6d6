#pragma once

#include <array>
#include <cstdint>
#include <string_view>

// Interval arithmetic on a kernel's integers. Every integer is read as signed, whatever its type, and wraps round.

namespace pdlb::kernel {

/// The values from `low` to `high`, both included. An empty one belongs to code that never runs.
struct Range {
    std::int64_t low = 0;
    std::int64_t high = -1;

    static Range exactly(std::int64_t value) { return {value, value}; }
    static Range of_width(unsigned bits);

    bool is_empty() const { return low > high; }
    bool operator==(const Range&) const = default;
};

Range join(Range first, Range second);

/// `a`, `b` and `c` stand for the operands.
enum class RangeOp : std::uint8_t {
    constant,
    any,
    // These come from the launch. Their number is a parameter's position, or a dimension.
    argument,  ///< The integer at byte `a` of a value.
    bytes_of,  ///< The size of a buffer or of local memory.
    image_width,
    image_height,
    global_size,
    global_offset,
    local_size,
    group_count,
    /// A loop's variable, which starts as `a`, and is `b` after a pass. Only this `b` may come later in the list.
    loop,
    join,
    meet,
    if_reached,   ///< `b`, unless `a` is empty.
    index_below,  ///< From 0 to `a` - 1.
    /// The passes that a loop has made when its counter is `a`. That started as `b`, is always within `c`, and moves by
    /// the node's number.
    passes,
    add,
    subtract,
    multiply,
    multiply24,
    divide,
    unsigned_divide,
    remainder,
    unsigned_remainder,
    shift_left,
    shift_right,
    unsigned_shift_right,
    bit_and,
    bit_or,
    bit_xor,
    min,
    max,
    unsigned_min,
    unsigned_max,
    absolute,
    truncate,
    zero_extend,  ///< Its number is the width of `a`.
    // These give the values of `a` for which a comparison with `b` can hold.
    not_equal,
    less,  ///< Its number is 1 if the comparison is strict, and 0 if it allows equality. So are the next three's.
    greater,
    unsigned_less,
    unsigned_greater,
    // These give the values of `b` for which a result can be `a`.
    addend,   ///< The result is `b + c`.
    minuend,  ///< The result is `b - c`.
    uncast,   ///< The result is a cast of `b`, which keeps the values from its number up to the width's largest.
};

struct RangeOpTraits {
    std::string_view name;
    std::size_t operands = 0;
};

constexpr std::size_t range_op_count = std::size_t(RangeOp::uncast) + 1;
const RangeOpTraits& traits_of(RangeOp op);

constexpr bool comes_from_launch(RangeOp op) {
    return op >= RangeOp::argument && op <= RangeOp::group_count;
}

/// A position in a list of nodes.
using RangeId = std::uint32_t;

struct RangeNode {
    RangeOp op = RangeOp::any;
    std::uint8_t width = 64;  ///< Of its result, in bits.
    std::array<RangeId, 3> operands{};
    std::int64_t number = 0;

    auto operator<=>(const RangeNode&) const = default;
};

/// A range that holds every result. The node must not come from the launch. Operands that it lacks are ignored.
Range apply(const RangeNode& node, Range a, Range b, Range c);

}  // namespace pdlb::kernel
