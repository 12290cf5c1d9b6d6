#pragma once

#include <string_view>

namespace pdlb::io {

/// What turns a stored image upright: its rows and columns are reversed first, and transposed last.
struct Orientation {
    bool reverses_x = false;
    bool reverses_y = false;
    bool transposes = false;

    bool operator==(const Orientation&) const = default;
};

/// `exif` starts at its TIFF header. Where it is broken or silent, the image is upright, as viewers take it.
Orientation orientation_in(std::string_view exif);

}  // namespace pdlb::io
