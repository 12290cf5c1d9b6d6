#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <utility>

#include "pdlb/error.hpp"

namespace pdlb {

/// The work-items of a launch, in one to three dimensions, fastest first: `{n}`, or
/// `pdlb::Range{width, height}.local(16, 16)`. A zero in it skips the launch.
class Range {
public:
    template <std::integral... Sizes>
    Range(Sizes... sizes) : global_(extents(sizes...)) {}  // Implicit, for the braces.

    /// The work-group's size, which must divide the range. Without it, one is chosen for each device.
    template <std::integral... Sizes>
    [[nodiscard]] Range local(Sizes... sizes) const {
        Range range = *this;
        range.local_ = extents(sizes...);
        return range;
    }

    /// The first work-item's id.
    template <std::integral... Sizes>
    [[nodiscard]] Range offset(Sizes... sizes) const {
        Range range = *this;
        range.offset_ = extents(sizes...);
        return range;
    }

private:
    friend class Job;

    struct Extents {
        std::array<std::size_t, 3> sizes;
        std::size_t count;
    };

    template <class... Sizes>
    static Extents extents(Sizes... sizes) {
        static_assert(sizeof...(Sizes) >= 1 && sizeof...(Sizes) <= 3, "a range has one to three dimensions");
        if ((std::cmp_less(sizes, 0) || ...)) throw InputError("a range cannot have a negative size or offset");
        Extents result{{1, 1, 1}, 0};
        ((result.sizes[result.count++] = static_cast<std::size_t>(sizes)), ...);
        return result;
    }

    Extents global_;
    Extents local_{{1, 1, 1}, 0};
    Extents offset_{{0, 0, 0}, 0};
};

}  // namespace pdlb
