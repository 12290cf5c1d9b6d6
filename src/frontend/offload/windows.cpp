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
#include "support/clock.hpp"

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
        case PDLB_NEST_WRAPPED:
            return left.low >= right.low && left.high <= right.high ? left : right;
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

/// False if the positions have no bound. They are added in whole blocks.
bool widen(pdlb_nest_range& range, const Interval& positions, long block) {
    if (is_empty(positions)) return true;
    if (!is_finite(positions)) return false;
    const auto block_start = [&](double position) { return long(std::floor(position / double(block))) * block; };
    const long first = block_start(positions.low);
    const long last = block_start(positions.high) + block - 1;
    const bool was_empty = range.last < range.first;
    range.first = was_empty ? first : std::min(range.first, first);
    range.last = was_empty ? last : std::max(range.last, last);
    return true;
}

/// Likewise, where the memory may be gone.
Interval extremes_of_copy(Scalar type, const std::byte* first, std::size_t count, std::size_t stride) {
    const std::size_t batch = std::max<std::size_t>((1U << 18U) / stride, 1);
    std::vector<std::byte> copy(std::min(batch, count) * stride);
    Interval all = no_number;
    for (std::size_t at = 0; at < count; at += batch) {
        const std::size_t taken = std::min(batch, count - at);
        if (!try_to_copy({first + at * stride, (taken - 1) * stride + size_of(type)}, copy.data())) return any_number;
        all = combined(PDLB_NEST_HULL, all, extremes(type, copy.data(), taken, stride));
    }
    return all;
}

class TermSolver {
public:
    TermSolver(const pdlb_nest& nest, const long* sizes, void* const* addresses, MemoryMap& map, KeptArrays* kept,
               HeldArrays* held, std::span<pdlb_nest_range> ranges)
        : nest_(nest),
          sizes_(sizes),
          addresses_(addresses),
          map_(map),
          kept_(kept),
          held_(held),
          ranges_(ranges),
          intervals_(std::size_t(nest.term_count)) {
        solve(0, intervals_.size(), 0);
    }

    WindowSearch search;

private:
    Scalar type_of(int datum) const { return Scalar(nest_.data[datum].type - 1); }
    const std::byte* address_of(int datum) const { return static_cast<const std::byte*>(addresses_[datum]); }

    const std::byte* row_of(int datum, long row) const {
        return static_cast<const std::byte* const*>(addresses_[datum])[row];
    }

    Interval scan_memory(Scalar type, const std::byte* first, std::size_t count, std::size_t stride) {
        const MemoryMap::Memory memory(first, (count - 1) * stride + size_of(type));
        if (!map_.allows('r', memory)) return any_number;
        if (memory.size() < KeptArrays::least_bytes) return extremes(type, first, count, stride);
        Stopwatch watch;
        const std::shared_ptr<KeptArray> kept = kept_ != nullptr ? kept_->find(memory, map_) : nullptr;
        if (kept && kept->scans.contains({type, stride})) return kept->scans.at({type, stride});
        const Interval found = extremes(type, first, count, stride);
        const double seconds = watch.lap();
        search.long_scans_s += seconds;
        if (!kept) return found;
        search.kept_scans_s += seconds;
        return kept->scans[{type, stride}] = found;
    }

    Interval scan_datum(int datum, Scalar type, const std::byte* first, std::size_t count, std::size_t stride) {
        const MemoryMap::Memory memory(first, (count - 1) * stride + size_of(type));
        if (held_ != nullptr) held_->give_to_host(memory, false);
        if (search.guessed.contains(datum)) return extremes_of_copy(type, first, count, stride);
        HeldArray* array = held_ != nullptr && memory.size() >= HeldArrays::least_bytes
                               ? held_->find_unchanged(memory, address_of(datum))
                               : nullptr;
        if (array == nullptr) return scan_memory(type, first, count, stride);
        const auto [known, is_new] = array->scans.try_emplace({first, count, type, stride});
        if (is_new) known->second = scan_memory(type, first, count, stride);
        return known->second;
    }

    /// An index array often has padding that was never set, so its extremes can lie far outside the array that it picks
    /// from. If that is only read, it is then taken to end with its mapping, or where the nest's next array starts.
    Interval within_memory(int datum, const Interval& positions, long block) {
        constexpr std::size_t most_guessed_bytes = std::size_t{1} << 30U;  // More would take too long to scan or send.
        if (is_empty(positions) || (nest_.data[datum].flags & PDLB_NEST_WRITTEN) != 0) return positions;
        const std::byte* start = address_of(datum);
        const auto unit = long(size_of(type_of(datum)));
        const auto exists = [&](double position) { return map_.allows('r', {start + long(position) * unit, 1}); };
        if (is_finite(positions) && exists(positions.low) && exists(positions.high)) return positions;
        std::size_t bytes = map_.readable_from(start);
        for (int other = 0; other < nest_.data_count; ++other) {
            if (std::less()(start, address_of(other))) bytes = std::min(bytes, std::size_t(address_of(other) - start));
        }
        if (bytes > most_guessed_bytes) return positions;
        search.guessed.insert(datum);
        const long count = long(bytes) / unit / block * block;
        return {std::max(positions.low, 0.0), std::min(positions.high, double(count - 1))};
    }

    Interval scan(const pdlb_nest_term& term, const Interval& wanted) {
        constexpr std::size_t fewest_remembered = 256;
        // A member of a struct is found only from the first position.
        const Interval positions =
            term.step == 1 || wanted.low >= 0 ? within_memory(term.right, wanted, term.step) : wanted;
        if (is_empty(positions)) return no_number;
        if (!is_finite(positions)) return any_number;
        const auto key = std::tuple(term.right, term.type, term.step, positions.low, positions.high);
        if (const auto found = scans_.find(key); found != scans_.end()) return found->second;
        const auto unit = long(size_of(type_of(term.right)));
        const auto count = std::size_t((long(positions.high) - long(positions.low)) / term.step + 1);
        const auto type = Scalar(term.type - 1);
        const std::byte* first = address_of(term.right) + long(positions.low) * unit;
        const auto stride = std::size_t(term.step * unit);
        const Interval found = scan_datum(term.right, type, first, count, stride);
        if (count >= fewest_remembered) scans_[key] = found;
        return found;
    }

    bool has_rows(int datum, long first, long last) {
        const auto* entries = static_cast<const std::byte* const*>(addresses_[datum]);
        return map_.allows('r', std::as_bytes(std::span(entries + first, std::size_t(last - first + 1))));
    }

    /// Of all that the nest is known to read in a table.
    Interval scan_table(int datum) {
        const pdlb_nest_range& range = ranges_[datum];
        if (range.last < range.first) return no_number;
        if (const auto found = table_scans_.find(datum); found != table_scans_.end()) return found->second;
        if (!has_rows(datum, range.first, range.last)) return any_number;
        const std::size_t size = size_of(type_of(datum));
        Interval all = no_number;
        for (long row = range.first; row <= range.last; ++row) {
            pdlb_nest_range columns{0, -1};
            if (!search.tables.contains(datum)) nest_.columns(sizes_, datum, row, &columns);
            if (search.tables.contains(datum) && search.tables[datum].contains(row))
                columns = search.tables[datum][row];
            if (columns.last < columns.first) continue;
            all = combined(PDLB_NEST_HULL, all,
                           scan_datum(datum, type_of(datum), row_of(datum, row) + columns.first * long(size),
                                      std::size_t(columns.last - columns.first + 1), size));
        }
        return table_scans_[datum] = all;
    }

    /// False if the rows, or the columns of one, have no bound.
    bool add_rows(std::size_t at) {
        const pdlb_nest_term& term = nest_.terms[at];
        pdlb_nest_range rows{0, -1};
        if (!widen(rows, intervals_[term.left], 1) || !has_rows(term.right, rows.first, rows.last)) return false;
        RowWindows& table = search.tables[term.right];
        const std::size_t last = at + std::size_t(term.step);
        for (long row = rows.first; row <= rows.last; ++row) {
            solve(at + 1, last + 1, row);
            pdlb_nest_range& columns = table.try_emplace(table.end(), row, pdlb_nest_range{0, -1})->second;
            // An empty list is often a null pointer, which the bounds alone do not rule out.
            if (row_of(term.right, row) != nullptr && !widen(columns, intervals_[last], 1)) return false;
        }
        table_scans_.erase(term.right);
        return widen(ranges_[term.right], intervals_[term.left], 1);
    }

    /// False if it has no bound.
    bool add_window(std::size_t at) {
        const pdlb_nest_term& term = nest_.terms[at];
        if (term.operation == PDLB_NEST_EACH_ROW) return add_rows(at);
        const Interval positions = term.operation == PDLB_NEST_CHECKED_WINDOW
                                       ? within_memory(term.right, intervals_[term.left], term.step)
                                       : intervals_[term.left];
        const bool may_wrap =
            term.operation == PDLB_NEST_NARROW_WINDOW && (positions.low < 0 || positions.high > INT_MAX);
        return !may_wrap && widen(ranges_[term.right], positions, term.step);
    }

    Interval interval_of(const pdlb_nest_term& term) {
        if (term.operation == PDLB_NEST_DATUM) return extremes(type_of(term.right), address_of(term.right), 1, 0);
        if (term.operation != PDLB_NEST_SCAN)
            return combined(term.operation, intervals_[term.left], intervals_[term.right]);
        return (nest_.data[term.right].flags & PDLB_NEST_ROWS) != 0 ? scan_table(term.right)
                                                                    : scan(term, intervals_[term.left]);
    }

    void solve(std::size_t first, std::size_t end, long row) {
        std::vector<Interval> given(intervals_.size(), no_number);
        nest_.given(sizes_, row, given.data());
        for (std::size_t at = first; at < end && search.objection.empty(); ++at) {
            const pdlb_nest_term& term = nest_.terms[at];
            if (term.operation < PDLB_NEST_WINDOW) {
                intervals_[at] = without_huge_ends(term.operation == PDLB_NEST_GIVEN ? given[at] : interval_of(term));
            } else if (!add_window(at)) {
                search.objection =
                    fmt::format("the subscripts of '{}' have no bound that is known", nest_.data[term.right].name);
            }
            if (term.operation == PDLB_NEST_EACH_ROW) at += std::size_t(term.step);
        }
    }

    const pdlb_nest& nest_;
    const long* sizes_;
    void* const* addresses_;
    MemoryMap& map_;
    KeptArrays* kept_;
    HeldArrays* held_;
    std::span<pdlb_nest_range> ranges_;
    std::vector<Interval> intervals_;
    std::map<std::tuple<int, int, long, double, double>, Interval> scans_;
    std::map<int, Interval> table_scans_;
};

}  // namespace

WindowSearch find_windows(const pdlb_nest& nest, const long* sizes, void* const* addresses, MemoryMap& map,
                          KeptArrays* kept, HeldArrays* held, std::span<pdlb_nest_range> ranges) {
    if (nest.format == 1 || nest.term_count == 0) return {};
    return TermSolver(nest, sizes, addresses, map, kept, held, ranges).search;
}

}  // namespace pdlb::offload
