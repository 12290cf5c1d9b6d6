#include "plain_png.hpp"

#include <png.h>

#include <cstring>
#include <vector>

#include "io/formats/pixels.hpp"

namespace pdlb::bench {

void read_grey_png(std::string_view file, std::span<std::byte> grey) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, [](png_structp reading, png_bytep out, std::size_t size) {
        auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(reading));
        if (size > rest.size()) png_error(reading, "the file is cut short");
        std::memcpy(out, rest.data(), size);
        rest.remove_prefix(size);
    });
    png_read_info(png, info);
    if (png_get_interlace_type(png, info) != PNG_INTERLACE_NONE) png_error(png, "the file is interlaced");
    png_set_expand(png);
    png_set_scale_16(png);
    png_set_gray_to_rgb(png);
    png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
    png_read_update_info(png, info);
    const std::size_t width = png_get_image_width(png, info);
    std::vector<std::byte> row(png_get_rowbytes(png, info));
    for (std::size_t at = 0; at < grey.size(); at += width) {
        png_read_row(png, reinterpret_cast<png_bytep>(row.data()), nullptr);
        io::colour_to_grey(Scalar::u8, row.data(), width, 4, 1);
        std::memcpy(&grey[at], row.data(), width);
    }
    png_destroy_read_struct(&png, &info, nullptr);
}

std::string write_grey_png(std::span<const std::byte> grey, std::size_t width, int compression) {
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(png);
    std::string file;
    const auto append = [](png_structp writing, png_bytep bytes, std::size_t size) {
        static_cast<std::string*>(png_get_io_ptr(writing))->append(reinterpret_cast<const char*>(bytes), size);
    };
    png_set_write_fn(png, &file, append, [](png_structp) {});
    png_set_compression_level(png, compression);
    png_set_IHDR(png, info, png_uint_32(width), png_uint_32(grey.size() / width), 8, PNG_COLOR_TYPE_GRAY,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
    png_write_info(png, info);
    for (std::size_t at = 0; at < grey.size(); at += width)
        png_write_row(png, reinterpret_cast<png_const_bytep>(&grey[at]));
    png_write_end(png, nullptr);
    png_destroy_write_struct(&png, &info);
    return file;
}

}  // namespace pdlb::bench
