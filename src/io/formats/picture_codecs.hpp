#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "io/formats/picture_traits.hpp"
#include "job/data_type.hpp"

// PNG, JPEG and BMP, row by row and as they are stored. All throw InputError with the library's words, and name no
// file.

namespace pdlb::io {

struct StoredPicture {
    std::size_t width = 0;
    std::size_t height = 0;
    std::string exif;  ///< From its TIFF header on. Empty if there is none.
    bool has_16_bits = false;
    ColourProfile profile;
    bool is_animated = false;
    std::uint64_t least_file_bytes = 0;  ///< Where the header tells.
};

/// Packed pixels of `uchar` or `ushort`: grey, grey and alpha, RGB or RGBA.
struct RowFormat {
    Scalar scalar = Scalar::u8;
    std::size_t channels = 1;

    std::size_t pixel_bytes() const { return size_of(scalar) * channels; }
};

/// Gets each row, from the top, and may change it.
using RowSink = std::function<void(RowFormat, std::byte* row)>;
/// Gives each row, from the top. It is valid until the next call.
using RowSource = std::function<const std::byte*()>;

// A header needs only the start of its file. A decoder gives the `channels` that are wanted (1, 2 or 4) where its
// library can, and otherwise RGBA, or for one channel RGB.

/// The data of a PNG's first chunk of this name, or nothing. `read` gives bytes of the file, by their offset and count.
std::string find_png_chunk(std::string_view name, std::uint64_t file_size,
                           const std::function<std::string(std::uint64_t, std::size_t)>& read);
/// EXIF may follow the pixels, and is then found only in the whole file.
StoredPicture read_png_header(std::string_view file);
void decode_png(std::string_view file, std::size_t channels, const RowSink& sink);
std::string encode_png(std::size_t width, std::size_t height, RowFormat format, int compression,
                       const ColourProfile& profile, const RowSource& rows);

StoredPicture read_jpeg_header(std::string_view file);
void decode_jpeg(std::string_view file, std::size_t channels, const RowSink& sink);
/// The rows are of `uchar`, and grey, RGB, or RGB with a fourth channel that is ignored.
std::string encode_jpeg(std::size_t width, std::size_t height, std::size_t channels, int quality, std::string_view icc,
                        const RowSource& rows);

StoredPicture read_bmp_header(std::string_view file);
void decode_bmp(std::string_view file, std::size_t channels, const RowSink& sink);
/// The rows are of `uchar`.
std::string encode_bmp(std::size_t width, std::size_t height, std::size_t channels, const RowSource& rows);

}  // namespace pdlb::io
