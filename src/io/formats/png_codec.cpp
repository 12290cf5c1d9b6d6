// libpng reads headers, the rarer kinds of pixels, and any file with a flaw. The usual kinds, and all that is saved,
// take ISA-L and the filters of png_filters.hpp, which are several times as fast.

#include <png.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <csetjmp>
#include <cstdio>
#include <cstring>
#include <new>
#include <span>
#include <vector>

#include "io/formats/picture_codecs.hpp"
#include "io/formats/png_chunks.hpp"
#include "io/formats/png_filters.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

/// Owns libpng's state for one file, and turns its errors, which are jumps, into exceptions.
class PngSession {
public:
    PngSession()
        : png(png_create_read_struct(PNG_LIBPNG_VER_STRING, this, fail, [](png_structp, png_const_charp) {})),
          info(png_create_info_struct(png)) {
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

    void close() { png_destroy_read_struct(&png, &info, nullptr); }

    std::array<char, 256> message_{};
};

void take_png_bytes(png_structp png, png_bytep out, std::size_t size) {
    auto& rest = *static_cast<std::string_view*>(png_get_io_ptr(png));
    if (size > rest.size()) png_error(png, "it is cut short");
    std::memcpy(out, rest.data(), size);
    rest.remove_prefix(size);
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

/// It skips the rows that the sink has had.
void decode_by_libpng(PngSession& session, std::size_t channels, const RowSink& sink, std::size_t rows_given) {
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
            if (pass == passes && y >= rows_given) sink(format, row);
        }
    }
}

/// Room for as many filtered rows as go through the compressor at once.
class PngStrip {
public:
    PngStrip(std::size_t row_bytes, std::size_t height)
        : bytes_left_(height * (1 + row_bytes)),
          most_bytes_(std::clamp<std::size_t>(png_strip_bytes / (1 + row_bytes), 1, height) * (1 + row_bytes)),
          room_(most_bytes_ + PngFilters::slack) {}

    /// Empty after the last row.
    std::span<std::byte> next() {
        const std::size_t size = std::min(most_bytes_, bytes_left_);
        bytes_left_ -= size;
        return std::span(room_).first(size);
    }

private:
    std::size_t bytes_left_;
    std::size_t most_bytes_;
    std::vector<std::byte> room_;
};

/// From PNG's byte order to the host's, or back.
void copy_png_samples(Scalar scalar, const std::byte* in, std::byte* out, std::size_t bytes) {
    if (scalar == Scalar::u8 || std::endian::native == std::endian::big) return void(std::memcpy(out, in, bytes));
    for (std::size_t at = 0; at < bytes; at += 2) {
        out[at] = in[at + 1];
        out[at + 1] = in[at];
    }
}

/// Repeats grey as colours, and drops alpha or makes it opaque.
template <std::size_t sample_bytes, std::size_t from, std::size_t to>
void change_channels(const std::byte* in, std::byte* out, std::size_t pixels) {
    constexpr std::size_t colours = to > 2 ? 3 : 1;
    for (std::size_t x = 0; x < pixels; ++x, in += from * sample_bytes, out += to * sample_bytes) {
        if constexpr (from > 2) std::memcpy(out, in, colours * sample_bytes);
        for (std::size_t colour = 0; from <= 2 && colour < colours; ++colour)
            std::memcpy(out + colour * sample_bytes, in, sample_bytes);
        if constexpr (to > colours && from == 2)
            std::memcpy(out + colours * sample_bytes, in + sample_bytes, sample_bytes);
        if constexpr (to > colours && from != 2) std::memset(out + colours * sample_bytes, 0xFF, sample_bytes);
    }
}

template <std::size_t sample_bytes>
auto channel_changer(std::size_t from, std::size_t to) {
    if (from == 1) return to == 2 ? change_channels<sample_bytes, 1, 2> : change_channels<sample_bytes, 1, 4>;
    if (from == 2) return to == 1 ? change_channels<sample_bytes, 2, 1> : change_channels<sample_bytes, 2, 4>;
    return change_channels<sample_bytes, 3, 4>;
}

/// For 8 or 16 bits with no palette, transparent colour or interlacing. It stops, and returns false, at any flaw.
bool decode_usual_png(const PngSession& session, std::string_view file, std::size_t channels, const RowSink& sink,
                      std::size_t& rows_given) {
    const std::size_t width = png_get_image_width(session.png, session.info);
    const bool is_deep = png_get_bit_depth(session.png, session.info) == 16;
    const RowFormat stored{is_deep ? Scalar::u16 : Scalar::u8, png_get_channels(session.png, session.info)};
    const bool has_colour = stored.channels > 2;
    const RowFormat given{stored.scalar, !has_colour ? channels : channels == 1 ? stored.channels : 4};
    const auto change = (is_deep ? channel_changer<2> : channel_changer<1>)(stored.channels, given.channels);
    const std::size_t row_bytes = width * stored.pixel_bytes();

    IdatReader reader(file.substr(png_signature.size()));
    PngFilters filters(row_bytes, stored.pixel_bytes());
    PngStrip strip(row_bytes, png_get_image_height(session.png, session.info));
    std::vector<std::byte> samples(row_bytes);
    std::vector<std::byte> changed(given.channels != stored.channels ? width * given.pixel_bytes() : 0);
    for (std::span<std::byte> filtered = strip.next(); !filtered.empty(); filtered = strip.next()) {
        if (!reader.read(filtered)) return false;
        for (std::size_t at = 0; at < filtered.size(); at += 1 + row_bytes, ++rows_given) {
            const std::byte* const row = filters.unfilter(&filtered[at]);
            if (row == nullptr) return false;
            copy_png_samples(stored.scalar, row, samples.data(), row_bytes);
            if (!changed.empty()) change(samples.data(), changed.data(), width);
            sink(given, changed.empty() ? samples.data() : changed.data());
        }
    }
    return reader.ends();
}

}  // namespace

StoredPicture read_png_header(std::string_view file) {
    PngSession session;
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
    PngSession session;
    std::string_view rest = file;
    read_png_info(session, rest);
    const bool is_usual = png_get_color_type(session.png, session.info) != PNG_COLOR_TYPE_PALETTE &&
                          png_get_bit_depth(session.png, session.info) >= 8 &&
                          png_get_interlace_type(session.png, session.info) == PNG_INTERLACE_NONE &&
                          png_get_valid(session.png, session.info, PNG_INFO_tRNS) == 0;
    std::size_t rows_given = 0;
    if (is_usual && decode_usual_png(session, file, channels, sink, rows_given)) return;
    // Some flaws do no harm. libpng tells which, and otherwise says what is wrong.
    decode_by_libpng(session, channels, sink, rows_given);
}

std::string encode_png(std::size_t width, std::size_t height, RowFormat format, int compression,
                       const ColourProfile& profile, const RowSource& rows) {
    constexpr std::array<char, 4> colour_types{PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GA, PNG_COLOR_TYPE_RGB,
                                               PNG_COLOR_TYPE_RGBA};
    const std::string kind{char(8 * size_of(format.scalar)), colour_types.at(format.channels - 1), 0, 0, 0};
    std::string file(png_signature);
    append_png_chunk(file, "IHDR", png_number(std::uint32_t(width)) + png_number(std::uint32_t(height)) + kind);
    for (const auto& [name, data] : profile.png_chunks) append_png_chunk(file, name, data);
    if (!profile.icc.empty()) append_png_chunk(file, "iCCP", pack_icc(profile.icc));

    const std::size_t row_bytes = width * format.pixel_bytes();
    PngFilters filters(row_bytes, format.pixel_bytes());
    PngStrip strip(row_bytes, height);
    append_idat_chunks(file, compression, [&] {
        const std::span<std::byte> filtered = strip.next();
        for (std::size_t at = 0; at < filtered.size(); at += 1 + row_bytes) {
            // With no compression, each row keeps the filter 0.
            copy_png_samples(format.scalar, rows(), compression == 0 ? &filtered[at + 1] : filters.next_row(),
                             row_bytes);
            if (compression > 0) filters.filter(&filtered[at]);
        }
        return filtered;
    });
    append_png_chunk(file, "IEND", {});
    return file;
}

}  // namespace pdlb::io
