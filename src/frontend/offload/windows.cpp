#include "frontend/offload/windows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <map>
#include <tuple>
#include <vector>

#include "job/visit_scalar.hpp"

namespace pdlb::offload {
namespace {

using Interval = pdlb_nest_interval;

constexpr Interval no_number{HUGE_VAL, -HUGE_VAL};
constexpr Interval any_number{-HUGE_VAL, HUGE_VAL};

bool is_empty(const Interval& interval) {
    return interval.low > interval.high;
}

bool is_finite(const Interval& interval) {
    return std::isfinite(interval.low) && std::isfinite(interval.high);
}

/// Larger integers could have been rounded.
Interval without_huge_ends(const Interval& interval) {
    constexpr double most = 0x1p52;
    if (is_empty(interval)) return no_number;
    return {std::abs(interval.low) <= most ? interval.low : -HUGE_VAL,
            std::abs(interval.high) <= most ? interval.high : HUGE_VAL};
}

template <class Function>
Interval over_corners(const Interval& left, const Interval& right, Function function) {
    const auto [low, high] = std::minmax({function(left.low, right.low), function(left.low, right.high),
                                          function(left.high, right.low), function(left.high, right.high)});
    return {low, high};
}

Interval combined(int operation, const Interval& left, const Interval& right) {
    if (operation == PDLB_NEST_HULL) return {std::min(left.low, right.low), std::max(left.high, right.high)};
    if (is_empty(left) || is_empty(right)) return no_number;
    switch (operation) {
        case PDLB_NEST_SUM:
            return {left.low + right.low, left.high + right.high};
        case PDLB_NEST_DIFFERENCE:
            return {left.low - right.high, left.high - right.low};
        case PDLB_NEST_PRODUCT:
            return over_corners(left, right, [](double x, double y) { return x == 0 || y == 0 ? 0 : x * y; });
        case PDLB_NEST_QUOTIENT:
            if (right.low <= 0 && right.high >= 0) return any_number;
            return over_corners(left, right, [](double x, double y) { return std::isinf(y) ? 0 : x / y; });
        case PDLB_NEST_REMAINDER: {
            const double most = std::max(std::abs(right.low), std::abs(right.high)) - 1;
            return {std::min(0.0, std::max(left.low, -most)), std::max(0.0, std::min(left.high, most))};
        }
        case PDLB_NEST_MASK:
            if (left.low < 0 && right.low < 0) return any_number;
            return {0, std::min(left.low < 0 ? HUGE_VAL : left.high, right.low < 0 ? HUGE_VAL : right.high)};
        case PDLB_NEST_BITS:
            if (left.low < 0 || right.low < 0 || !is_finite(left) || !is_finite(right)) return any_number;
            return {0, std::min(left.high + right.high,
                                double(std::bit_ceil(std::uint64_t(std::max(left.high, right.high)) + 1) - 1))};
        case PDLB_NEST_LEAST:
            return {std::min(left.low, right.low), std::min(left.high, right.high)};
        case PDLB_NEST_GREATEST:
            return {std::max(left.low, right.low), std::max(left.high, right.high)};
        case PDLB_NEST_MEET:
            return {std::max(left.low, right.low), std::min(left.high, right.high)};
        case PDLB_NEST_TRUNCATED:
            return {std::trunc(left.low), std::trunc(left.high)};
        case PDLB_NEST_FLOOR:
            return {std::floor(left.low), std::floor(left.high)};
        case PDLB_NEST_ROOT:
            return {std::sqrt(std::max(left.low, 0.0)), std::sqrt(std::max(left.high, 0.0))};
        default:
            return any_number;
    }
}

/// Of `count` numbers that are `stride` bytes apart. A NaN counts for nothing.
Interval extremes(Scalar type, const std::byte* first, std::size_t count, std::size_t stride) {
    return visit_scalar(type, [&]<class Stored>(Stored) {
        if constexpr (std::is_arithmetic_v<Stored>) {
            Stored low = std::numeric_limits<Stored>::max();
            Stored high = std::numeric_limits<Stored>::lowest();
            for (std::size_t at = 0; at < count; ++at) {
                Stored next;
                std::memcpy(&next, first + at * stride, sizeof next);
                low = std::min(low, next);
                high = std::max(high, next);
            }
            return Interval{double(low), double(high)};
        }
        return any_number;
    });
}

class TermSolver {
public:
    TermSolver(const pdlb_nest& nest, const long* sizes, void* const* addresses, MemoryMap& map)
        : nest_(nest), sizes_(sizes), addresses_(addresses), map_(map) {}

    Interval value(int datum) const { return extremes(type_of(datum), address_of(datum), 1, 0); }

    Interval scan(const pdlb_nest_term& term, const Interval& positions) {
        if (is_empty(positions)) return no_number;
        if (!is_finite(positions)) return any_number;
        const auto key = std::tuple(term.right, term.type, term.step, positions.low, positions.high);
        if (const auto found = scans_.find(key); found != scans_.end()) return found->second;
        const auto type = Scalar(term.type - 1);
        const auto unit = long(size_of(type_of(term.right)));
        const auto count = std::size_t((long(positions.high) - long(positions.low)) / term.step + 1);
        const auto stride = std::size_t(term.step * unit);
        const MemoryMap::Memory memory(address_of(term.right) + long(positions.low) * unit,
                                       (count - 1) * stride + size_of(type));
        if (!map_.allows('r', memory)) return any_number;
        scanned_bytes += double(memory.size());
        return scans_[key] = extremes(type, memory.data(), count, stride);
    }

    /// Of all that the nest reads in a table of rows.
    Interval scan_rows(int datum, const pdlb_nest_range& range) {
        Interval all = no_number;
        for (long row = range.first; row <= range.last; ++row) {
            pdlb_nest_range columns{0, -1};
            nest_.columns(sizes_, datum, row, &columns);
            if (columns.last < columns.first) continue;
            const std::byte* const* entry = static_cast<const std::byte* const*>(addresses_[datum]) + row;
            if (!map_.allows('r', std::as_bytes(std::span(entry, 1)))) return any_number;
            const std::size_t size = size_of(type_of(datum));
            const auto count = std::size_t(columns.last - columns.first + 1);
            const MemoryMap::Memory memory(*entry + columns.first * long(size), count * size);
            if (!map_.allows('r', memory)) return any_number;
            scanned_bytes += double(memory.size());
            all = combined(PDLB_NEST_HULL, all, extremes(type_of(datum), memory.data(), count, size));
        }
        return all;
    }

    double scanned_bytes = 0;

private:
    Scalar type_of(int datum) const { return Scalar(nest_.data[datum].type - 1); }
    const std::byte* address_of(int datum) const { return static_cast<const std::byte*>(addresses_[datum]); }

    const pdlb_nest& nest_;
    const long* sizes_;
    void* const* addresses_;
    MemoryMap& map_;
    std::map<std::tuple<int, int, long, double, double>, Interval> scans_;
};

/// False if the positions have no bound.
bool add_window(const pdlb_nest_term& term, const Interval& positions, pdlb_nest_range& range) {
    if (is_empty(positions)) return true;
    if (!is_finite(positions)) return false;
    if (term.operation == PDLB_NEST_NARROW_WINDOW && (positions.low < 0 || positions.high > INT_MAX)) return false;
    const auto block_start = [&](double position) {
        return long(std::floor(position / double(term.step))) * term.step;
    };
    const long first = block_start(positions.low);
    const long last = block_start(positions.high) + term.step - 1;
    const bool was_empty = range.last < range.first;
    range.first = was_empty ? first : std::min(range.first, first);
    range.last = was_empty ? last : std::max(range.last, last);
    return true;
}

}  // namespace

WindowSearch find_windows(const pdlb_nest& nest, const long* sizes, void* const* addresses, MemoryMap& map,
                          std::span<pdlb_nest_range> ranges) {
    if (nest.format == 1 || nest.term_count == 0) return {};
    std::vector<Interval> intervals(std::size_t(nest.term_count), no_number);
    nest.given(sizes, intervals.data());
    TermSolver solver(nest, sizes, addresses, map);
    for (std::size_t at = 0; at < intervals.size(); ++at) {
        const pdlb_nest_term& term = nest.terms[at];
        Interval& result = intervals[at];
        if (term.operation < PDLB_NEST_GIVEN)
            result = combined(term.operation, intervals[term.left], intervals[term.right]);
        if (term.operation == PDLB_NEST_DATUM) result = solver.value(term.right);
        if (term.operation == PDLB_NEST_SCAN) {
            result = (nest.data[term.right].flags & PDLB_NEST_ROWS) != 0
                         ? solver.scan_rows(term.right, ranges[term.right])
                         : solver.scan(term, intervals[term.left]);
        }
        result = without_huge_ends(result);
        if (term.operation >= PDLB_NEST_WINDOW && !add_window(term, intervals[term.left], ranges[term.right]))
            return {fmt::format("the subscripts of '{}' have no bound that is known", nest.data[term.right].name)};
    }
    return {"", solver.scanned_bytes};
}

}  // namespace pdlb::offload
