#pragma once

#include <concepts>
#include <cstddef>
#include <utility>

#include "pdlb/error.hpp"
#include "pdlb/pdlb.h"

namespace pdlb {

/// The work-items of a launch, in one to three dimensions, fastest first: `{n}`, or
/// `pdlb::Range{width, height}.local(16, 16)`. A zero in it skips the launch.
class Range {
public:
    template <std::integral... Sizes>
    Range(Sizes... sizes) {  // Implicit, for the braces.
        native_.dimensions = sizeof...(Sizes);
        set(native_.global, sizes...);
    }

    /// The work-group's size, which must divide the range. Without it, pdlb chooses: for a kernel that uses its
    /// work-group, the same size of up to 256 work-items on every device.
    template <std::integral... Sizes>
    [[nodiscard]] Range local(Sizes... sizes) const {
        Range range = *this;
        set(range.native_.local, sizes...);
        return range;
    }

    /// The first work-item's id.
    template <std::integral... Sizes>
    [[nodiscard]] Range offset(Sizes... sizes) const {
        Range range = *this;
        set(range.native_.offset, sizes...);
        return range;
    }

private:
    friend class Job;

    template <class... Sizes>
    void set(std::size_t* extents, Sizes... sizes) const {
        static_assert(sizeof...(Sizes) >= 1 && sizeof...(Sizes) <= 3, "a range has one to three dimensions");
        if (sizeof...(Sizes) != native_.dimensions)
            throw InputError("give a local size or an offset as many extents as its range has");
        if ((std::cmp_less(sizes, 0) || ...)) throw InputError("a range cannot have a negative size or offset");
        ((*extents++ = static_cast<std::size_t>(sizes)), ...);
    }

    pdlb_range native_{};
};

}  // namespace pdlb
