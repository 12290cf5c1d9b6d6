#include "io/formats/png_filters.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

namespace pdlb::io {
namespace {

/// Eight bytes, each in 16 bits. That is enough for any one pixel.
using Lanes = std::int16_t __attribute__((vector_size(16)));
using LaneBytes = std::uint8_t __attribute__((vector_size(16)));
using LaneWords = std::uint64_t __attribute__((vector_size(16)));
constexpr std::size_t lane_count = 8;
constexpr std::size_t filter_count = 5;
static_assert(PngFilters::slack >= lane_count);

Lanes load_lanes(const std::byte* bytes) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes, sizeof word);
    const auto narrow = LaneBytes(LaneWords{word, 0});
    const auto wide =
        Lanes(__builtin_shufflevector(narrow, LaneBytes{}, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23));
    return std::endian::native == std::endian::little ? wide : (wide >> 8) & 0xFF;
}

void store_lanes(std::byte* bytes, Lanes lanes) {
    using Narrow = std::uint8_t __attribute__((vector_size(lane_count)));
    const auto narrow = __builtin_convertvector(lanes, Narrow);
    std::memcpy(bytes, &narrow, sizeof narrow);
}

Lanes least(Lanes one, Lanes other) {
    return one < other ? one : other;
}

template <std::size_t filter>
Lanes predict(Lanes left, Lanes above, Lanes corner) {
    if constexpr (filter == 0) return Lanes{};
    if constexpr (filter == 1) return left;
    if constexpr (filter == 2) return above;
    if constexpr (filter == 3) return (left + above) >> 1;
    // Paeth's predictor, in stb_image's form, which has the fewest steps that depend on `left`.
    const Lanes threshold = corner * 3 - above - left;
    const Lanes low = least(left, above);
    const Lanes high = left > above ? left : above;
    return threshold > low ? (high > threshold ? corner : low) : high;
}

/// Calls `action` with the filter's number as a constant.
template <class Action, std::size_t... filters>
void with_filter(std::size_t filter, const Action& action, std::index_sequence<filters...> /*all*/) {
    ((filter == filters ? action(std::integral_constant<std::size_t, filters>{}) : void()), ...);
}

struct FilterInput {
    const std::byte* row;
    const std::byte* above;
    std::size_t pixel_bytes;

    template <std::size_t filter>
    Lanes difference(std::size_t at) const {
        const Lanes predicted = predict<filter>(load_lanes(row + at - pixel_bytes), load_lanes(above + at),
                                                load_lanes(above + at - pixel_bytes));
        return (load_lanes(row + at) - predicted) & 0xFF;
    }
};

/// The differences count as signed bytes. The few after the last whole vector are left out.
template <std::size_t... filters>
std::size_t best_filter(FilterInput input, std::size_t row_bytes, std::index_sequence<filters...> /*all*/) {
    constexpr std::size_t bytes_before_overflow = 255 * lane_count;
    const auto magnitude = [](Lanes difference) { return least(difference, 256 - difference); };
    std::array<std::size_t, filter_count> costs{};
    for (std::size_t at = 0; at + lane_count <= row_bytes;) {
        std::array<Lanes, filter_count> sums{};
        for (const std::size_t end = std::min(row_bytes, at + bytes_before_overflow); at + lane_count <= end;
             at += lane_count)
            ((sums[filters] += magnitude(input.difference<filters>(at))), ...);
        for (std::size_t lane = 0; lane < lane_count; ++lane)
            ((costs[filters] += std::size_t(sums[filters][lane])), ...);
    }
    return std::size_t(std::ranges::min_element(costs) - costs.begin());
}

constexpr std::make_index_sequence<filter_count> all_filters;

}  // namespace

PngFilters::PngFilters(std::size_t row_bytes, std::size_t pixel_bytes)
    : row_bytes_(row_bytes), pixel_bytes_(pixel_bytes), row_(slack + row_bytes + slack), above_(row_) {
    assert(pixel_bytes <= lane_count);
}

void PngFilters::filter(std::byte* filtered) {
    const FilterInput input{&row_[slack], &above_[slack], pixel_bytes_};
    const std::size_t best = best_filter(input, row_bytes_, all_filters);
    filtered[0] = std::byte(best);
    const auto subtract = [input, out = filtered + 1, size = row_bytes_](auto filter) {
        for (std::size_t at = 0; at < size; at += lane_count) store_lanes(out + at, input.difference<filter()>(at));
    };
    with_filter(best, subtract, all_filters);
    row_.swap(above_);
}

const std::byte* PngFilters::unfilter(const std::byte* filtered) {
    if (std::size_t(filtered[0]) >= filter_count) return nullptr;
    const auto add = [&](auto filter) {
        const std::byte* const in = filtered + 1;
        const std::byte* const above = &above_[slack];
        std::byte* const out = &row_[slack];
        // A pixel that needs the one before it takes a step of its own. Its spare lanes are overwritten by the next.
        const std::size_t step = filter() == 0 || filter() == 2 ? lane_count : pixel_bytes_;
        Lanes left{};
        Lanes corner{};
        for (std::size_t at = 0, size = row_bytes_; at < size; at += step) {
            const Lanes upper = load_lanes(above + at);
            left = (load_lanes(in + at) + predict<filter()>(left, upper, corner)) & 0xFF;
            corner = upper;
            store_lanes(out + at, left);
        }
    };
    with_filter(std::size_t(filtered[0]), add, all_filters);
    row_.swap(above_);
    return &above_[slack];
}

}  // namespace pdlb::io
