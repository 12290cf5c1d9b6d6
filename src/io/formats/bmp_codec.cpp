#include <algorithm>
#include <cstring>
#include <memory>
#include <vector>

#include "io/formats/picture_codecs.hpp"
#include "pdlb/error.hpp"

// Compiled in and private, so that no library is loaded for it and a program may have its own copy.
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#include <stb_image.h>
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#define STBI_WRITE_NO_STDIO
#include <stb_image_write.h>

namespace pdlb::io {
namespace {

constexpr std::size_t bmp_file_header_bytes = 14;
constexpr std::size_t bmp_palette_bytes = 1024;

/// Where a BMP's parts lie. stb reads zeros past a file's end, and expects its parts with no gap between them.
struct BmpParts {
    std::size_t info_bytes = 0;
    std::size_t pixels_at = 0;
    std::size_t width = 0;
    std::size_t height = 0;
    std::size_t bits = 0;
    std::size_t compression = 0;

    bool is_os2() const { return info_bytes == 12; }
    std::size_t pixel_bytes() const { return (width * bits + 31) / 32 * 4 * height; }
};

template <class Field>
Field bmp_field(std::string_view file, std::size_t at) {
    if (file.size() < at + sizeof(Field)) throw InputError("it is cut short");
    Field field{};
    std::memcpy(&field, &file[at], sizeof field);
    return field;
}

void set_bmp_field(std::string& file, std::size_t at, std::size_t value) {
    const auto field = std::uint32_t(value);
    std::memcpy(&file[at], &field, sizeof field);
}

BmpParts find_bmp_parts(std::string_view file) {
    BmpParts parts{bmp_field<std::uint32_t>(file, 14), bmp_field<std::uint32_t>(file, 10)};
    const std::int64_t width = parts.is_os2() ? bmp_field<std::uint16_t>(file, 18) : bmp_field<std::int32_t>(file, 18);
    const std::int64_t height = parts.is_os2() ? bmp_field<std::uint16_t>(file, 20) : bmp_field<std::int32_t>(file, 22);
    parts.width = std::size_t(width);
    parts.height = std::size_t(std::abs(height));
    parts.bits = bmp_field<std::uint16_t>(file, parts.is_os2() ? 24 : 28);
    parts.compression = parts.is_os2() ? 0 : bmp_field<std::uint32_t>(file, 30);
    const bool has_known_depth =
        parts.bits == 1 || parts.bits == 4 || (parts.bits % 8 == 0 && parts.bits >= 8 && parts.bits <= 32);
    if (parts.compression != 0 && parts.compression != 3) throw InputError("compressed BMPs are not supported");
    if (parts.is_os2() && parts.bits < 24) throw InputError("OS/2 BMPs with a palette are not supported");
    if (width <= 0 || height == 0 || !has_known_depth || parts.info_bytes > 124 ||
        parts.pixels_at < bmp_file_header_bytes + parts.info_bytes)
        throw InputError("its header is not valid");
    return parts;
}

/// The file as stb takes it: a header of 124 bytes if it has masks, a whole palette, and then the pixels.
std::string tidy_bmp(std::string_view file, const BmpParts& parts) {
    if (file.size() < parts.pixels_at || file.size() - parts.pixels_at < parts.pixel_bytes())
        throw InputError("it is cut short");
    const std::string_view before = file.substr(0, parts.pixels_at);
    const bool has_masks = parts.compression == 3;
    const std::size_t info_end = bmp_file_header_bytes + parts.info_bytes;
    std::string tidy(before.substr(0, has_masks && parts.info_bytes == 40 ? info_end + 12 : info_end));
    if (has_masks) {
        tidy.resize(bmp_file_header_bytes + 124);
        set_bmp_field(tidy, 14, 124);
    }
    if (parts.bits <= 8) {
        const std::size_t colours = bmp_field<std::uint32_t>(file, 46);
        if (before.size() - info_end < 4 * std::clamp<std::size_t>(colours, 1, std::size_t{1} << parts.bits))
            throw InputError("its palette is cut short");
        const std::size_t palette_at = tidy.size();
        tidy.append(before.substr(info_end, bmp_palette_bytes)).resize(palette_at + bmp_palette_bytes);
    }
    set_bmp_field(tidy, 10, tidy.size());
    return tidy.append(file.substr(parts.pixels_at, parts.pixel_bytes()));
}

/// stb would write grey as RGB.
std::string encode_grey_bmp(std::size_t width, std::size_t height, const RowSource& rows) {
    constexpr std::size_t palette_at = bmp_file_header_bytes + 40;
    const BmpParts parts{40, palette_at + bmp_palette_bytes, width, height, 8};
    std::string file = "BM";
    file.resize(parts.pixels_at + parts.pixel_bytes());
    set_bmp_field(file, 2, file.size());
    set_bmp_field(file, 10, parts.pixels_at);
    set_bmp_field(file, 14, parts.info_bytes);
    set_bmp_field(file, 18, width);
    set_bmp_field(file, 22, height);
    set_bmp_field(file, 26, 1U | parts.bits << 16U);  // One plane, and the depth.
    for (std::size_t grey = 0; grey < 256; ++grey) set_bmp_field(file, palette_at + 4 * grey, grey * 0x010101);
    const std::size_t stride = parts.pixel_bytes() / height;
    for (std::size_t y = height; y-- > 0;) std::memcpy(&file[parts.pixels_at + y * stride], rows(), width);
    return file;
}

}  // namespace

StoredPicture read_bmp_header(std::string_view file) {
    const BmpParts parts = find_bmp_parts(file);
    return {.width = parts.width, .height = parts.height, .least_file_bytes = parts.pixels_at + parts.pixel_bytes()};
}

void decode_bmp(std::string_view file, std::size_t /*channels*/, const RowSink& sink) {
    const BmpParts parts = find_bmp_parts(file);
    const std::string tidy = tidy_bmp(file, parts);
    int width = 0;
    int height = 0;
    const std::unique_ptr<stbi_uc, void (*)(void*)> pixels(
        stbi_load_from_memory(reinterpret_cast<const stbi_uc*>(tidy.data()), int(tidy.size()), &width, &height, nullptr,
                              4),
        stbi_image_free);
    if (!pixels) throw InputError(stbi_failure_reason());
    // With no masks, the fourth byte of a pixel is unused, whatever it holds.
    const bool is_opaque = parts.compression == 0;
    for (std::size_t y = 0; y < parts.height; ++y) {
        auto* row = reinterpret_cast<std::byte*>(pixels.get()) + y * parts.width * 4;
        for (std::size_t x = 0; is_opaque && x < parts.width; ++x) row[4 * x + 3] = std::byte{0xFF};
        sink({Scalar::u8, 4}, row);
    }
}

std::string encode_bmp(std::size_t width, std::size_t height, std::size_t channels, const RowSource& rows) {
    if (channels == 1) return encode_grey_bmp(width, height, rows);
    const std::size_t stored = channels == 3 ? 3 : 4;
    std::vector<std::byte> pixels;
    pixels.reserve(width * height * stored);
    for (std::size_t y = 0; y < height; ++y) {
        const std::byte* row = rows();
        if (channels != 2) pixels.insert(pixels.end(), row, row + width * channels);
        for (std::size_t x = 0; channels == 2 && x < 2 * width; x += 2)
            pixels.insert(pixels.end(), {row[x], row[x], row[x], row[x + 1]});
    }
    std::string file;
    const auto append = [](void* to, void* bytes, int size) {
        static_cast<std::string*>(to)->append(static_cast<const char*>(bytes), std::size_t(size));
    };
    if (stbi_write_bmp_to_func(append, &file, int(width), int(height), int(stored), pixels.data()) == 0)
        throw InputError("could not be written as a BMP");
    return file;
}

}  // namespace pdlb::io
