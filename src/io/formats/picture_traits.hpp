#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace pdlb::io {

/// What an image's samples mean as colours. It is never applied to them, only carried from file to file.
struct ColourProfile {
    std::string icc;
    std::vector<std::pair<std::string, std::string>> png_chunks;  ///< The names and data of gAMA, cHRM, sRGB and cICP.

    bool operator==(const ColourProfile&) const = default;
};

/// What the images that a job saves take over from those that it reads.
struct PictureTraits {
    bool has_16_bits = false;
    std::shared_ptr<const ColourProfile> profile;  ///< Null if there is none.
};

}  // namespace pdlb::io
