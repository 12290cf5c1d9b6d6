// pdlb's own PNG code, against libpng.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <png.h>
#include <zlib.h>

#include <array>
#include <random>

#include "io/formats/picture_codecs.hpp"
#include "io/formats/png_chunks.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

struct Raster {
    std::size_t width;
    std::size_t height;
    RowFormat format;
    std::vector<std::byte> bytes;

    std::size_t row_bytes() const { return width * format.pixel_bytes(); }
};

/// A slope, with that many levels of noise.
Raster noisy_raster(std::size_t width, std::size_t height, RowFormat format, unsigned noise) {
    Raster raster{width, height, format};
    std::mt19937 random(1);
    for (std::size_t at = 0; at < height * raster.row_bytes(); ++at)
        raster.bytes.push_back(std::byte(at % raster.row_bytes() / 5 + at / raster.row_bytes() + random() % noise));
    return raster;
}

std::string written_by_libpng(const Raster& raster, int compression, int filters = PNG_ALL_FILTERS) {
    constexpr std::array types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(png);
    std::string file;
    const auto append = [](png_structp writing, png_bytep bytes, std::size_t size) {
        static_cast<std::string*>(png_get_io_ptr(writing))->append(reinterpret_cast<const char*>(bytes), size);
    };
    png_set_write_fn(png, &file, append, [](png_structp) {});
    png_set_compression_level(png, compression);
    png_set_filter(png, PNG_FILTER_TYPE_BASE, filters);
    png_set_IHDR(png, info, png_uint_32(raster.width), png_uint_32(raster.height),
                 int(8 * size_of(raster.format.scalar)), types.at(raster.format.channels - 1), PNG_INTERLACE_NONE, 0,
                 0);
    png_write_info(png, info);
    png_set_swap(png);
    for (std::size_t y = 0; y < raster.height; ++y)
        png_write_row(png, reinterpret_cast<png_const_bytep>(&raster.bytes[y * raster.row_bytes()]));
    png_write_end(png, nullptr);
    png_destroy_write_struct(&png, &info);
    return file;
}

std::vector<std::byte> read_by_libpng(std::string_view file) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
    png_infop info = png_create_info_struct(png);
    png_set_read_fn(png, &file, [](png_structp reading, png_bytep out, std::size_t size) {
        auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(reading));
        rest.remove_prefix(rest.copy(reinterpret_cast<char*>(out), size));
    });
    png_read_png(png, info, PNG_TRANSFORM_SWAP_ENDIAN, nullptr);
    std::vector<std::byte> bytes;
    for (const png_byte* row : std::span(png_get_rows(png, info), png_get_image_height(png, info))) {
        const auto part = std::as_bytes(std::span(row, png_get_rowbytes(png, info)));
        bytes.insert(bytes.end(), part.begin(), part.end());
    }
    png_destroy_read_struct(&png, &info, nullptr);
    return bytes;
}

std::string written_by_pdlb(const Raster& raster, int compression) {
    std::size_t y = 0;
    return encode_png(raster.width, raster.height, raster.format, compression, {},
                      [&] { return &raster.bytes[y++ * raster.row_bytes()]; });
}

/// With the raster's own channels.
std::vector<std::byte> read_by_pdlb(std::string_view file, const Raster& like) {
    std::vector<std::byte> bytes;
    decode_png(file, like.format.channels == 3 ? 1 : like.format.channels, [&](RowFormat format, std::byte* row) {
        bytes.insert(bytes.end(), row, row + like.width * format.pixel_bytes());
    });
    return bytes;
}

template <class Check>
void for_each_raster(const Check& check) {
    for (const Scalar scalar : {Scalar::u8, Scalar::u16}) {
        for (const std::size_t channels : {1, 2, 3, 4}) {
            // The last two have several strips, and rows that are longer than one.
            for (const auto& [width, height] : {std::pair{1, 1}, {2, 9}, {37, 5}, {301, 300}, {33'000, 2}}) {
                SCOPED_TRACE(testing::Message()
                             << width << " by " << height << " by " << channels << " by " << size_of(scalar));
                check(
                    noisy_raster(std::size_t(width), std::size_t(height), {scalar, channels}, width == 301 ? 8 : 256));
            }
        }
    }
}

TEST(Png, EachFilterOfLibpngsIsUndone) {
    for_each_raster([](const Raster& raster) {
        for (const int filter : {PNG_FILTER_NONE, PNG_FILTER_SUB, PNG_FILTER_UP, PNG_FILTER_AVG, PNG_FILTER_PAETH})
            EXPECT_TRUE(read_by_pdlb(written_by_libpng(raster, 0, filter), raster) == raster.bytes) << filter;
    });
}

TEST(Png, LibpngReadsWhatEachCompressorWrites) {
    for_each_raster([](const Raster& raster) {
        for (const int compression : {0, 1, 4})
            EXPECT_TRUE(read_by_libpng(written_by_pdlb(raster, compression)) == raster.bytes) << compression;
    });
}

TEST(Png, FilesAreAtMostATenthLargerThanLibpngs) {
    for (const unsigned noise : {1, 3, 20}) {
        const Raster raster = noisy_raster(500, 400, {Scalar::u8, 3}, noise);
        for (const int compression : {1, 3, 6}) {
            const std::string file = written_by_pdlb(raster, compression);
            EXPECT_LE(file.size(), written_by_libpng(raster, compression).size() * 11 / 10)
                << noise << ' ' << compression;
            EXPECT_TRUE(read_by_libpng(file) == raster.bytes);
        }
    }
}

TEST(Png, HarmlessFaultsPassAndEachRowComesOnce) {
    const Raster raster = noisy_raster(700, 700, {}, 256);
    std::string rows;
    for (std::size_t at = 0; at < raster.bytes.size(); at += raster.width)
        rows.append(1, '\0').append(reinterpret_cast<const char*>(&raster.bytes[at]), raster.width);
    const auto read = [&](const std::string& filtered, std::size_t chunk_bytes, bool spoils_checksum = false) {
        uLongf size = compressBound(filtered.size());
        std::string stream(size, '\0');
        compress(reinterpret_cast<Bytef*>(stream.data()), &size, reinterpret_cast<const Bytef*>(filtered.data()),
                 filtered.size());
        stream.resize(size);
        if (spoils_checksum) ++stream.back();
        std::string file = written_by_pdlb(raster, 0).substr(0, 33);
        for (std::size_t at = 0; at < size; at += chunk_bytes)
            append_png_chunk(file, "IDAT", stream.substr(at, chunk_bytes));
        return read_by_pdlb(file, raster);
    };
    EXPECT_TRUE(read(rows, 3) == raster.bytes);
    EXPECT_TRUE(read(rows + "more than the rows need", 8192) == raster.bytes);
    const auto is_refused_for = [](const char* reason) {
        return testing::ThrowsMessage<InputError>(testing::HasSubstr(reason));
    };
    EXPECT_THAT([&] { read(rows, 1 << 20, true); }, is_refused_for("incorrect data check"));
    EXPECT_THAT([&] { read(rows.substr(0, rows.size() - 1), 8192); }, is_refused_for("Not enough image data"));
    EXPECT_THAT([&] { read(std::string(rows).replace(600 * 701, 1, "\5"), 8192); }, is_refused_for("filter"));
}

}  // namespace
}  // namespace pdlb::io
