#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>

#include "io/formats/array.hpp"

namespace pdlb::io {

/// An index or a range along an array's first extent. As in NumPy, a negative position counts from the end, and a range
/// stops at the end.
struct Slice {
    std::int64_t from = 0;
    std::int64_t to = INT64_MAX;
    bool is_index = false;  ///< It takes only `from`, and the extent is dropped.

    /// "3", "0 to 8".
    std::string text() const;
};

/// What a slice takes of an array. A frame is what one index along the first extent gives.
struct Frames {
    std::size_t first = 0;
    std::size_t count = 1;
    std::size_t total = 1;  ///< In the whole array.
    Shape shape;            ///< Of what is taken.
};

/// With no slice, all of them. Throws InputError, worded to follow the file's name, if the slice takes nothing.
Frames select_frames(const Shape& whole, const std::optional<Slice>& slice);

}  // namespace pdlb::io
