#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

// PNG by libpng with its default filters, as a user's program has it. A damaged file aborts the program.

namespace pdlb::bench {

/// `grey` has a byte for each pixel of the file, which must not be interlaced.
void read_grey_png(std::string_view file, std::span<std::byte> grey);
std::string write_grey_png(std::span<const std::byte> grey, std::size_t width, int compression);

}  // namespace pdlb::bench
