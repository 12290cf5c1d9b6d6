#include "io/formats/picture.hpp"

#include <fmt/core.h>

#include <array>
#include <cstring>
#include <utility>
#include <vector>

#include "io/formats/known_format.hpp"
#include "io/formats/picture_codecs.hpp"
#include "io/formats/pixels.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

/// Opening a file and setting a codec up.
constexpr double picture_overhead_s = 100e-6;

struct PictureCodec {
    std::string_view name;
    std::string_view signature;
    StoredPicture (*read_header)(std::string_view);
    void (*decode)(std::string_view, std::size_t, const RowSink&);
};

/// In the order of PictureFormat.
constexpr std::array<PictureCodec, 3> picture_codecs{{{"PNG", "\x89PNG", read_png_header, decode_png},
                                                      {"JPEG", "\xFF\xD8", read_jpeg_header, decode_jpeg},
                                                      {"BMP", "BM", read_bmp_header, decode_bmp}}};

const PictureCodec& codec_of(PictureFormat format) {
    return picture_codecs.at(std::size_t(format));
}

template <class Action>
auto reading_as(PictureFormat format, const Action& action) {
    try {
        return action();
    } catch (const InputError& error) {
        throw UnreadablePicture(fmt::format("cannot be read as {} ({}): if it is damaged, fetch or export it again",
                                            codec_of(format).name, error.what()));
    }
}

void check_picture_size(std::size_t width, std::size_t height, std::size_t max_side) {
    if (width <= max_side && height <= max_side && width * height <= max_picture_pixels) return;
    throw InputError(fmt::format("has {} by {} pixels, past the limit of {} in all and {} on a side: cut it into tiles",
                                 width, height, max_picture_pixels, max_side));
}

void check_pixel_type(DataType type) {
    if (is_sample_type(type.scalar) && type.width <= 4) return;
    throw InputError(
        fmt::format("is a picture, and its pixels cannot be {}: use uchar, ushort or float for grey, and uchar4, "
                    "ushort4 or float4 for colour",
                    type.name()));
}

std::size_t channels_of(const ArrayLayout& layout) {
    return layout.shape.size() == 3 ? layout.shape[2] : layout.type.width;
}

RowFormat stored_format(PictureFormat format, const ArrayLayout& layout, const PictureEncoding& encoding) {
    const std::size_t channels = channels_of(layout);
    if (format == PictureFormat::jpeg) return {Scalar::u8, channels <= 2 ? 1 : channels};
    if (format == PictureFormat::bmp) return {Scalar::u8, channels};
    const bool is_deep = encoding.bits == 0 ? layout.type.scalar == Scalar::u16 : encoding.bits == 16;
    return {is_deep ? Scalar::u16 : Scalar::u8, channels};
}

/// A filter's slight overshoot is clamped. Values on another scale, such as 0 to 255, would lose the image.
void check_samples(const ArrayLayout& layout, std::span<const std::byte> memory, bool has_range) {
    constexpr double max_overshoot = 0.5;
    const std::size_t channels = channels_of(layout);
    const std::size_t pixels = layout.shape[0] * layout.shape[1];
    const std::size_t stride = memory.size() / pixels / size_of(layout.type.scalar);
    const auto [least, most, far_outside, has_nan] =
        measure_samples(layout.type.scalar, memory.data(), pixels, channels, stride);
    if (has_nan)
        throw InputError(
            "would lose its NaN values, which no pixel can hold: replace them in the kernel, or save it as .npy");
    if (has_range || (3 * far_outside <= pixels * channels && least >= -max_overshoot && most <= 1 + max_overshoot))
        return;
    throw InputError(fmt::format(
        R"(would lose its values, which reach from {:.6g} to {:.6g}, since floating pixels run from 0 to 1: give the )"
        R"(buffer their range, as in "encode": {{"min": 0, "max": 255}}, or save it as .npy)",
        least, most));
}

/// An alpha of 0 throughout is a channel that the kernel did not use.
void refuse_transparency(const ArrayLayout& layout, std::span<const std::byte> memory, SampleRange range) {
    const std::size_t row_bytes = memory.size() / layout.shape[0];
    const std::size_t channels = channels_of(layout);
    std::vector<std::byte> row(layout.shape[1] * channels);
    std::byte in_all{0xFF};
    std::byte in_any{0};
    for (std::size_t start = 0; start < memory.size(); start += row_bytes) {
        const std::byte* samples = &memory[start];
        if (layout.type.scalar != Scalar::u8) {
            convert_samples(layout.type.scalar, samples, Scalar::u8, row.data(), row.size(), range);
            samples = row.data();
        }
        for (std::size_t alpha = channels - 1; alpha < row.size(); alpha += channels) {
            in_all &= samples[alpha];
            in_any |= samples[alpha];
        }
    }
    if (in_all == std::byte{0xFF} || in_any == std::byte{0}) return;
    throw InputError(
        "would lose its transparency, since a JPEG has no alpha: save it as .png, or make every pixel opaque");
}

bool has_only_greys(const ArrayLayout& layout, std::span<const std::byte> memory) {
    const std::size_t unit = size_of(layout.type.scalar);
    const std::size_t pixel = memory.size() / (layout.shape[0] * layout.shape[1]);
    for (std::size_t at = 0; at < memory.size(); at += pixel) {
        if (std::memcmp(&memory[at], &memory[at + unit], 2 * unit) != 0) return false;
    }
    return true;
}

/// "GRAY", "RGB " or "CMYK". A file may only have a profile for its own kind of samples.
std::string_view colour_space_of(std::string_view icc) {
    return icc.size() < 20 ? std::string_view() : icc.substr(16, 4);
}

}  // namespace

PictureFormat picture_format_in(std::string_view file) {
    for (std::size_t format = 0; format < picture_codecs.size(); ++format) {
        if (file.starts_with(picture_codecs.at(format).signature)) return PictureFormat(format);
    }
    if (const KnownFormat* format = known_format_in(file)) {
        throw InputError(fmt::format("holds neither PNG, JPEG nor BMP, whatever its name says, but {}: {}",
                                     format->name,
                                     format->fix.empty() ? "give it that format's extension" : "convert it to one"));
    }
    throw InputError(file.empty() ? "is empty"
                                  : "holds neither PNG, JPEG nor BMP, whatever its name says: convert it to one");
}

PictureHeader parse_picture_header(std::string_view file) {
    const PictureFormat format = picture_format_in(file);
    StoredPicture stored = reading_as(format, [&] { return codec_of(format).read_header(file); });
    if (stored.is_animated)
        throw InputError("is an animated PNG, and a picture has one frame: save each frame as a file");
    check_picture_size(stored.width, stored.height, max_picture_side);
    const Orientation orientation = orientation_in(stored.exif);
    PictureTraits traits{stored.has_16_bits};
    if (stored.profile != ColourProfile{}) traits.profile = std::make_shared<ColourProfile>(std::move(stored.profile));
    return {format, orientation.transposes ? Shape{stored.width, stored.height} : Shape{stored.height, stored.width},
            orientation, std::move(traits), stored.least_file_bytes};
}

ArrayLayout picture_layout(const PictureHeader& header, const ArrayHints& hints) {
    ArrayLayout layout{hints.type.value_or(DataType{Scalar::u8, 4}), hints.shape.value_or(header.shape)};
    if (header.traits.has_16_bits && (!hints.type || hints.follows_depth)) layout.type.scalar = Scalar::u16;
    check_pixel_type(layout.type);
    if (shapes_agree(layout.shape, header.shape)) return layout;
    throw InputError(fmt::format("has shape {}, as [height, width], but the buffer's is {}: leave the shape out",
                                 format_shape(header.shape), format_shape(layout.shape)));
}

void decode_picture(std::string_view file, const PictureHeader& header, DataType type, std::span<std::byte> out) {
    // Each row of the file, as it comes, is put where it belongs in the upright array. The steps are in bytes.
    const auto [reverses_x, reverses_y, transposes] = header.orientation;
    const std::size_t width = header.shape[transposes ? 0 : 1];
    const auto height = std::ptrdiff_t(header.shape[transposes ? 1 : 0]);
    const auto pixel = std::ptrdiff_t(type.size());
    const auto line = pixel * std::ptrdiff_t(header.shape[1]);
    std::ptrdiff_t step_x = transposes ? line : pixel;
    std::ptrdiff_t step_y = transposes ? pixel : line;
    std::ptrdiff_t start = 0;
    if (reverses_x) start += (std::ptrdiff_t(width) - 1) * std::exchange(step_x, -step_x);
    if (reverses_y) start += (height - 1) * std::exchange(step_y, -step_y);

    const std::size_t channels = type.stored_width();
    std::vector<std::byte> converted(width * type.size());
    const RowSink place = [&](RowFormat format, std::byte* row) {
        if (format.channels > channels) colour_to_grey(format.scalar, row, width, format.channels, channels);
        if (format.scalar != type.scalar) {
            convert_samples(format.scalar, row, type.scalar, converted.data(), width * channels);
            row = converted.data();
        }
        copy_pixels(row, pixel, out.data() + start, step_x, type.size(), width);
        start += step_y;
    };
    reading_as(header.format, [&] { codec_of(header.format).decode(file, channels, place); });
}

void check_picture_layout(PictureFormat format, const ArrayLayout& layout) {
    check_pixel_type(layout.type);
    const Shape& shape = layout.shape;
    const bool has_channels_last = shape.size() == 3 && layout.type.width == 1 && shape[2] <= 4;
    if ((shape.size() != 2 && !has_channels_last) || layout.size() == 0) {
        throw InputError(fmt::format(
            "is a picture, and the buffer has shape {}: make it [height, width], and not empty", format_shape(shape)));
    }
    check_picture_size(shape[1], shape[0], format == PictureFormat::jpeg ? max_jpeg_side : max_picture_side);
}

std::string encode_picture(PictureFormat format, const ArrayLayout& layout, std::span<const std::byte> memory,
                           const PictureEncoding& encoding) {
    check_picture_layout(format, layout);
    const std::size_t height = layout.shape[0];
    const std::size_t width = layout.shape[1];
    const std::size_t row_bytes = memory.size() / height;
    const std::size_t samples = row_bytes / size_of(layout.type.scalar);
    RowFormat stored = stored_format(format, layout, encoding);
    const bool is_scaled = is_floating(layout.type.scalar);
    const SampleRange range = is_scaled ? encoding.range.value_or(SampleRange{}) : SampleRange{};
    if (is_scaled) check_samples(layout, memory, encoding.range.has_value());
    if (format == PictureFormat::jpeg && channels_of(layout) % 2 == 0) refuse_transparency(layout, memory, range);

    ColourProfile profile = encoding.profile ? *encoding.profile : ColourProfile{};
    const std::string_view space = colour_space_of(profile.icc);
    // A grey image that was read as RGBA is saved as grey again, since only so can it keep its profile.
    const bool drops_colours = space == "GRAY" && stored.channels > 2 && has_only_greys(layout, memory);
    if (drops_colours) stored.channels = format == PictureFormat::jpeg ? 1 : stored.channels - 2;
    if (space != (stored.channels > 2 ? "RGB " : "GRAY")) profile.icc.clear();

    std::vector<std::byte> converted(samples * size_of(stored.scalar));
    std::vector<std::byte> packed(width * stored.pixel_bytes());
    const std::byte* next = memory.data();
    const RowSource rows = [&]() -> const std::byte* {
        const std::byte* row = std::exchange(next, next + row_bytes);
        if (layout.type.scalar != stored.scalar) {
            convert_samples(layout.type.scalar, row, stored.scalar, converted.data(), samples, range);
            row = converted.data();
        }
        if (packed.size() == converted.size()) return row;
        if (drops_colours) row += 2 * size_of(stored.scalar);  // Blue is the grey, and alpha follows it.
        copy_pixels(row, std::ptrdiff_t(converted.size() / width), packed.data(), std::ptrdiff_t(stored.pixel_bytes()),
                    stored.pixel_bytes(), width);
        return packed.data();
    };
    if (format == PictureFormat::bmp) return encode_bmp(width, height, stored.channels, rows);
    return format == PictureFormat::png
               ? encode_png(width, height, stored, encoding.compression, profile, rows)
               : encode_jpeg(width, height, stored.channels, encoding.quality, profile.icc, rows);
}

double picture_decoding_s(const PictureHeader& header) {
    const double pixel_s = header.format == PictureFormat::png ? 12e-9 : 5e-9;
    return picture_overhead_s + pixel_s * double(count_elements(header.shape));
}

double picture_encoding_s(PictureFormat format, const ArrayLayout& layout, const PictureEncoding& encoding) {
    constexpr std::array png_byte_ns{1, 5, 5, 5, 35, 55, 115, 155, 245, 345};  // By the level of compression.
    const RowFormat stored = stored_format(format, layout, encoding);
    const double pixel_ns = format != PictureFormat::png
                                ? 5
                                : png_byte_ns.at(std::size_t(encoding.compression)) * double(stored.pixel_bytes());
    return picture_overhead_s + 1e-9 * pixel_ns * double(layout.shape[0] * layout.shape[1]);
}

}  // namespace pdlb::io
