#include "kernel/analysis/ranges.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <random>

namespace pdlb::kernel {
namespace {

constexpr std::uint8_t width = 8;

/// What a device computes on eight bits. None where that is undefined, or where a comparison fails.
std::optional<int> concrete(const RangeNode& node, int a, int b) {
    using enum RangeOp;
    const unsigned x = std::uint8_t(a);
    const unsigned y = std::uint8_t(b);
    const auto wrapped = [](auto value) { return std::optional<int>(int((unsigned(value) + 128U) % 256U) - 128); };
    const auto only_if = [&](bool holds) { return holds ? std::optional(a) : std::nullopt; };
    const bool is_strict = node.number == 1;
    if (b == 0 && node.op >= divide && node.op <= unsigned_remainder) return std::nullopt;
    if (y >= width && node.op >= shift_left && node.op <= unsigned_shift_right) return std::nullopt;
    switch (node.op) {
        case add:
            return wrapped(a + b);
        case subtract:
            return wrapped(a - b);
        case multiply:
        case multiply24:
            return wrapped(a * b);
        case divide:
            return wrapped(a / b);
        case unsigned_divide:
            return wrapped(x / y);
        case remainder:
            return wrapped(a % b);
        case unsigned_remainder:
            return wrapped(x % y);
        case shift_left:
            return wrapped(x << y);
        case shift_right:
            return wrapped(a >> y);
        case unsigned_shift_right:
            return wrapped(x >> y);
        case bit_and:
            return wrapped(x & y);
        case bit_or:
            return wrapped(x | y);
        case bit_xor:
            return wrapped(x ^ y);
        case min:
            return std::min(a, b);
        case max:
            return std::max(a, b);
        case unsigned_min:
            return wrapped(std::min(x, y));
        case unsigned_max:
            return wrapped(std::max(x, y));
        case absolute:
            return wrapped(std::abs(a));
        case not_equal:
            return only_if(a != b);
        case less:
            return only_if(a < b || (!is_strict && a == b));
        case greater:
            return only_if(a > b || (!is_strict && a == b));
        case unsigned_less:
            return only_if(x < y || (!is_strict && a == b));
        case unsigned_greater:
            return only_if(x > y || (!is_strict && a == b));
        default:
            return std::nullopt;
    }
}

class Ranges : public testing::Test {
protected:
    /// Small numbers and single values are where the special cases lie.
    Range any_range() {
        const int limit = random_() % 2 == 0 ? 128 : 10;
        const auto low = std::int64_t(random_() % unsigned(2 * limit)) - limit;
        return {low, std::min<std::int64_t>(127, low + std::int64_t(random_() % 3 == 0 ? 0 : random_() % 40))};
    }

    static bool holds(Range range, std::int64_t value) { return range.low <= value && value <= range.high; }

    std::mt19937 random_{1};  // NOLINT(cert-msc51-cpp)
};

TEST_F(Ranges, HoldEveryResultOfTheirOperands) {
    for (auto op = std::size_t(RangeOp::add); op <= std::size_t(RangeOp::unsigned_greater); ++op) {
        for (int trial = 0; trial < 500; ++trial) {
            const RangeNode node{RangeOp(op), width, {}, RangeOp(op) == RangeOp::zero_extend ? width : trial % 2};
            const Range a = any_range();
            const Range b = any_range();
            const Range result = apply(node, a, b, {});
            for (auto x = int(a.low); x <= a.high; ++x) {
                for (auto y = int(b.low); y <= b.high; ++y) {
                    const std::optional<int> value = concrete(node, x, y);
                    ASSERT_TRUE(!value || holds(result, *value)) << traits_of(node.op).name << " " << x << " " << y;
                }
            }
        }
    }
}

TEST_F(Ranges, KeepEveryOperandThatCanGiveAKnownResult) {
    for (int trial = 0; trial < 2000; ++trial) {
        const bool adds = trial % 2 == 0;
        const Range result = any_range();
        const Range b = any_range();
        const Range c = any_range();
        const Range kept = apply({adds ? RangeOp::addend : RangeOp::minuend, width}, result, b, c);
        for (auto x = int(b.low); x <= b.high; ++x) {
            for (auto y = int(c.low); y <= c.high; ++y) {
                const std::optional<int> value = concrete({adds ? RangeOp::add : RangeOp::subtract}, x, y);
                ASSERT_TRUE(!holds(result, value.value_or(0)) || holds(kept, x)) << x << " " << y;
            }
        }
    }
}

TEST_F(Ranges, ANegativeNumberBecomesLargeWhenItIsExtendedWithZeros) {
    const RangeNode node{RangeOp::zero_extend, 64, {}, 32};
    EXPECT_EQ(apply(node, {-1, 5}, {}, {}), (Range{0, UINT32_MAX}));
    EXPECT_EQ(apply(node, {1, 5}, {}, {}), (Range{1, 5}));
}

}  // namespace
}  // namespace pdlb::kernel
