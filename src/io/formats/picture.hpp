#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/formats/array.hpp"
#include "io/formats/exif.hpp"
#include "io/formats/picture_traits.hpp"
#include "io/formats/pixels.hpp"
#include "pdlb/error.hpp"

// Images as arrays: [height, width] of grey, grey and alpha, RGB or RGBA. Errors are InputError, and are worded to
// follow the file's name.

namespace pdlb::io {

// docs/limits.md states these.
#ifdef FUZZING_BUILD_MODE_UNSAFE_FOR_PRODUCTION
constexpr std::size_t max_picture_pixels = std::size_t{1} << 18U;  // Keeps fuzzing quick.
#else
constexpr std::size_t max_picture_pixels = std::size_t{1} << 28U;
#endif
constexpr std::size_t max_picture_side = 1'000'000;
constexpr std::size_t max_jpeg_side = 65'500;

/// The file is damaged, cut short, or of a kind that the library lacks.
class UnreadablePicture : public InputError {
public:
    using InputError::InputError;
};

enum class PictureFormat { png, jpeg, bmp };

struct PictureHeader {
    PictureFormat format = PictureFormat::png;
    Shape shape;  ///< Once it is upright.
    Orientation orientation;
    PictureTraits traits;
    std::uint64_t least_file_bytes = 0;
};

struct PictureEncoding {
    int quality = 90;     ///< Of a JPEG, from 1 to 100.
    int compression = 3;  ///< Of a PNG: zlib's level, from 0 to 9.
    int bits = 0;         ///< Of a PNG's samples: 8 or 16. With 0, `ushort` has 16 and the other types 8.
    /// Of floating samples, which are clamped to it. With none it is 0 to 1, and samples far outside are an error.
    std::optional<SampleRange> range;
    std::shared_ptr<const ColourProfile> profile;  ///< Null for none.
};

/// By a file's first bytes, since an image's extension is often wrong.
PictureFormat picture_format_in(std::string_view file);
/// From a file, or enough of its start. Refuses an image that passes the limits.
PictureHeader parse_picture_header(std::string_view file);
/// RGBA, as `uchar4` or for 16 bits as `ushort4`, unless another type is requested.
ArrayLayout picture_layout(const PictureHeader& header, const ArrayHints& hints);
/// `header` is that of `file`, and `out` has room for its shape in `type`.
void decode_picture(std::string_view file, const PictureHeader& header, DataType type, std::span<std::byte> out);

/// Throws unless the array is an image that the format can hold. Its channels may also be a last extent.
void check_picture_layout(PictureFormat format, const ArrayLayout& layout);
std::string encode_picture(PictureFormat format, const ArrayLayout& layout, std::span<const std::byte> memory,
                           const PictureEncoding& encoding);

/// Roughly one core's seconds, for a photograph.
double picture_decoding_s(const PictureHeader& header);
double picture_encoding_s(PictureFormat format, const ArrayLayout& layout, const PictureEncoding& encoding);

}  // namespace pdlb::io
