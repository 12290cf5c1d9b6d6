#pragma once

#include <cstddef>
#include <vector>

// PNG's five row filters (section 9 of its specification). A filtered row starts with its filter's number.

namespace pdlb::io {

/// Filters or unfilters the rows of one image, from the top.
class PngFilters {
public:
    /// Work goes in whole vectors, so this many bytes past a filtered row's end may be read, or by `filter`
    /// overwritten.
    static constexpr std::size_t slack = 8;

    PngFilters(std::size_t row_bytes, std::size_t pixel_bytes);

    /// Where the next row goes before `filter`.
    std::byte* next_row() { return &row_[slack]; }
    /// Takes the filter whose differences have the least sum, as libpng does.
    void filter(std::byte* filtered);
    /// Returns the row, which is valid until the next call, or null if its filter is unknown.
    const std::byte* unfilter(const std::byte* filtered);

private:
    std::size_t row_bytes_;
    std::size_t pixel_bytes_;
    // Each has `slack` zeros before it, which stand for the pixel to the left of the first.
    std::vector<std::byte> row_;
    std::vector<std::byte> above_;
};

}  // namespace pdlb::io
