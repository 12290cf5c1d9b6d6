#include <png.h>
#include <zlib.h>

#include <array>
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>
#include <span>
#include <vector>

#include "io/formats/picture_codecs.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

/// Owns libpng's state for one file, and turns its errors, which are jumps, into exceptions.
class PngSession {
public:
    enum class Mode { reading, writing };

    explicit PngSession(Mode mode)
        : png((mode == Mode::reading ? png_create_read_struct : png_create_write_struct)(
              PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {})),
          info(png_create_info_struct(png)),
          mode_(mode) {
        if (info == nullptr) {
            close();
            throw std::bad_alloc();
        }
        png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);  // The callers have limits of their own.
    }
    PngSession(const PngSession&) = delete;
    PngSession& operator=(const PngSession&) = delete;
    ~PngSession() { close(); }

    /// `calls` may hold nothing that needs a destructor.
    template <class Calls>
    void guard(const Calls& calls) {
        if (setjmp(png_jmpbuf(png)) != 0) throw InputError(message_.data());
        calls();
    }

    png_structp png;
    png_infop info;

private:
    static void fail(png_structp failed, png_const_charp message) {
        auto& kept = static_cast<PngSession*>(png_get_error_ptr(failed))->message_;
        std::snprintf(kept.data(), kept.size(), "%s", message);
        png_longjmp(failed, 1);
    }

    void close() {
        if (mode_ == Mode::reading) return png_destroy_read_struct(&png, &info, nullptr);
        png_destroy_write_struct(&png, &info);
    }

    Mode mode_;
    std::array<char, 256> message_{};
};

void take_png_bytes(png_structp png, png_bytep out, std::size_t size) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (size > rest.size()) png_error(png, "it is cut short");
    std::memcpy(out, rest.data(), size);
    rest.remove_prefix(size);
}

void append_png_bytes(png_structp png, png_bytep bytes, std::size_t size) {
    try {
        static_cast<std::string*>(png_get_io_ptr(png))->append(reinterpret_cast<const char*>(bytes), size);
        return;
    } catch (const std::bad_alloc&) {
        // No jump may leave a handler.
    }
    png_error(png, "the host is out of memory");
}

/// Reads up to the pixels. Text is skipped, and the chunks about colour are kept unchecked, so their faults do no harm.
void read_png_info(PngSession& session, std::string_view& rest) {
    constexpr const char* colour_chunks = "iCCP\0gAMA\0cHRM\0sRGB\0cICP";
    session.guard([&] {
        png_set_read_fn(session.png, &rest, take_png_bytes);
        png_set_keep_unknown_chunks(session.png, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
        png_set_keep_unknown_chunks(session.png, PNG_HANDLE_CHUNK_ALWAYS,
                                    reinterpret_cast<png_const_bytep>(colour_chunks), 5);
        png_read_info(session.png, session.info);
    });
}

/// An iCCP chunk holds a name, two NULs and the compressed profile. Empty if it is damaged: viewers ignore it then.
std::string unpack_icc(std::string_view chunk) {
    constexpr std::size_t max_icc_bytes = 16'000'000;  // What a JPEG can hold.
    const std::size_t name_end = chunk.find('\0');
    if (name_end == std::string_view::npos || name_end + 2 > chunk.size()) return {};
    chunk.remove_prefix(name_end + 2);
    for (std::size_t room = max_icc_bytes >> 10U; room <= max_icc_bytes; room *= 4) {
        std::string icc(room, '\0');
        uLongf size = room;
        const int status = uncompress(reinterpret_cast<Bytef*>(icc.data()), &size,
                                      reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
        if (status == Z_OK) return icc.substr(0, size);
        if (status != Z_BUF_ERROR) break;
    }
    return {};
}

std::string pack_icc(std::string_view icc) {
    uLongf size = compressBound(icc.size());
    std::string packed(size, '\0');
    if (compress(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(icc.data()),
                 icc.size()) != Z_OK) {
        throw std::bad_alloc();
    }
    return std::string("ICC profile\0\0", 13).append(packed, 0, size);
}

}  // namespace

std::string find_png_chunk(std::string_view name, std::uint64_t file_size,
                           const std::function<std::string(std::uint64_t, std::size_t)>& read) {
    for (std::uint64_t at = 8; at + 12 <= file_size;) {
        const std::string start = read(at, 8);
        const std::uint64_t size = png_get_uint_32(reinterpret_cast<png_const_bytep>(start.data()));
        if (start.ends_with("IEND") || at + 12 + size > file_size) break;
        if (start.ends_with(name)) return read(at + 8, size);
        at += 12 + size;
    }
    return {};
}

StoredPicture read_png_header(std::string_view file) {
    PngSession session(PngSession::Mode::reading);
    std::string_view rest = file;
    read_png_info(session, rest);
    StoredPicture picture{png_get_image_width(session.png, session.info),
                          png_get_image_height(session.png, session.info)};
    const auto read = [&](std::uint64_t at, std::size_t size) { return std::string(file.substr(at, size)); };
    picture.exif = find_png_chunk("eXIf", file.size(), read);
    const std::string animation = find_png_chunk("acTL", file.size(), read);  // It starts with the number of frames.
    picture.is_animated =
        animation.size() >= 4 && png_get_uint_32(reinterpret_cast<png_const_bytep>(animation.data())) > 1;
    picture.has_16_bits = png_get_bit_depth(session.png, session.info) == 16;
    png_unknown_chunkp chunks = nullptr;
    const int count = png_get_unknown_chunks(session.png, session.info, &chunks);
    for (const png_unknown_chunk& chunk : std::span(chunks, std::size_t(count))) {
        std::string name(chunk.name, chunk.name + 4);
        std::string data(chunk.data, chunk.data + chunk.size);
        if (name == "iCCP") {
            picture.profile.icc = unpack_icc(data);
        } else {
            picture.profile.png_chunks.emplace_back(std::move(name), std::move(data));
        }
    }
    return picture;
}

void decode_png(std::string_view file, std::size_t channels, const RowSink& sink) {
    PngSession session(PngSession::Mode::reading);
    read_png_info(session, file);
    png_structp png = session.png;
    const bool has_colour = (png_get_color_type(png, session.info) & PNG_COLOR_MASK_COLOR) != 0;
    int passes = 1;
    session.guard([&] {
        png_set_expand(png);
        if (std::endian::native == std::endian::little) png_set_swap(png);
        if (channels == 4) png_set_gray_to_rgb(png);
        if (channels == 1 && !has_colour) {
            png_set_strip_alpha(png);
        } else {
            png_set_add_alpha(png, 0xFFFF, PNG_FILLER_AFTER);
        }
        passes = png_set_interlace_handling(png);
        png_read_update_info(png, session.info);
    });
    const RowFormat format{png_get_bit_depth(png, session.info) == 16 ? Scalar::u16 : Scalar::u8,
                           png_get_channels(png, session.info)};
    const std::size_t row_bytes = png_get_rowbytes(png, session.info);
    const std::size_t height = png_get_image_height(png, session.info);

    // Each pass of an interlaced image adds to all its rows.
    const std::size_t rows_held = passes > 1 ? height : 1;
    std::vector<std::byte> rows(rows_held * row_bytes);
    for (int pass = 1; pass <= passes; ++pass) {
        for (std::size_t y = 0; y < height; ++y) {
            std::byte* row = &rows[y % rows_held * row_bytes];
            session.guard([&] { png_read_row(png, reinterpret_cast<png_bytep>(row), nullptr); });
            if (pass == passes) sink(format, row);
        }
    }
}

std::string encode_png(std::size_t width, std::size_t height, RowFormat format, int compression,
                       const ColourProfile& profile, const RowSource& rows) {
    constexpr std::array colour_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGBA};
    const int colour_type = colour_types.at(format.channels - 1);
    auto chunks = profile.png_chunks;
    if (!profile.icc.empty()) chunks.emplace_back("iCCP", pack_icc(profile.icc));
    std::string file;
    PngSession session(PngSession::Mode::writing);
    png_structp png = session.png;
    session.guard([&] {
        png_set_write_fn(png, &file, append_png_bytes, [](png_structp) {});
        png_set_compression_level(png, compression);
        if (compression == 0) png_set_filter(png, PNG_FILTER_TYPE_BASE, PNG_FILTER_NONE);
        png_set_IHDR(png, session.info, png_uint_32(width), png_uint_32(height), format.scalar == Scalar::u16 ? 16 : 8,
                     colour_type, PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
        png_write_info(png, session.info);
        for (const auto& [name, data] : chunks) {
            png_write_chunk(png, reinterpret_cast<png_const_bytep>(name.c_str()),
                            reinterpret_cast<png_const_bytep>(data.data()), data.size());
        }
        if (std::endian::native == std::endian::little) png_set_swap(png);
    });
    for (std::size_t y = 0; y < height; ++y) {
        const std::byte* row = rows();
        session.guard([&] { png_write_row(png, reinterpret_cast<png_const_bytep>(row)); });
    }
    session.guard([&] { png_write_end(png, nullptr); });
    return file;
}

}  // namespace pdlb::io
