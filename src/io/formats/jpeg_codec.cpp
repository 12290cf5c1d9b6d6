#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <vector>

#include "io/formats/picture_codecs.hpp"
#include "pdlb/error.hpp"

// These need <cstdio>, and each other, in this order.
// clang-format off
#include <jpeglib.h>
#include <jerror.h>
// clang-format on

namespace pdlb::io {
namespace {

/// Each scan is a pass over the whole image, and may take only a few bytes of the file. Encoders write about ten.
constexpr int max_jpeg_scans = 500;

/// Turns libjpeg's errors, which must not return, into exceptions.
class JpegErrors : public jpeg_error_mgr {
public:
    JpegErrors() : jpeg_error_mgr{} {
        jpeg_std_error(this);
        error_exit = fail;
        output_message = [](j_common_ptr) {};
    }

    /// `calls` may hold nothing that needs a destructor.
    template <class Calls>
    void guard(const Calls& calls) {
        if (setjmp(jump_) != 0) throw InputError(message_.data());
        calls();
    }

    [[noreturn]] static void fail(j_common_ptr codec) {
        std::array<char, JMSG_LENGTH_MAX> message{};
        codec->err->format_message(codec, message.data());
        fail_with(codec, message.data());
    }

    [[noreturn]] static void fail_with(j_common_ptr codec, const char* message) {
        auto& errors = *static_cast<JpegErrors*>(codec->err);
        std::snprintf(errors.message_.data(), errors.message_.size(), "%s", message);
        std::longjmp(errors.jump_, 1);
    }

private:
    std::jmp_buf jump_{};
    std::array<char, JMSG_LENGTH_MAX> message_{};
};

class JpegReader {
public:
    explicit JpegReader(std::string_view file) : file_(file) {
        errors.emit_message = judge_warning;
        codec.err = &errors;
        codec.client_data = this;
        progress_.progress_monitor = [](j_common_ptr common) {
            if (of(common).codec.input_scan_number > max_jpeg_scans) {
                JpegErrors::fail_with(common, "it has more than the limit of 500 scans");
            }
        };
    }
    JpegReader(const JpegReader&) = delete;
    JpegReader& operator=(const JpegReader&) = delete;
    ~JpegReader() { jpeg_destroy_decompress(&codec); }

    void read_header() {
        errors.guard([&] {
            jpeg_create_decompress(&codec);
            codec.progress = &progress_;
            jpeg_mem_src(&codec, reinterpret_cast<const unsigned char*>(file_.data()), file_.size());
            jpeg_save_markers(&codec, JPEG_APP0 + 1, 0xFFFF);
            jpeg_save_markers(&codec, JPEG_APP0 + 2, 0xFFFF);
            jpeg_read_header(&codec, TRUE);
            notices_missing_data_ = jpeg_has_multiple_scans(&codec) == FALSE && codec.arith_code == FALSE;
        });
    }

    JpegErrors errors;
    jpeg_decompress_struct codec{};

private:
    static JpegReader& of(j_common_ptr common) { return *static_cast<JpegReader*>(common->client_data); }

    /// libjpeg only warns of damage, and makes up the pixels. Just the habits of real cameras and programs may pass.
    static void judge_warning(j_common_ptr common, int level) {
        const JpegReader& reader = of(common);
        const int code = common->err->msg_code;
        if (level >= 0 || code == JWRN_JFIF_MAJOR || code == JWRN_ADOBE_XFORM || code == JWRN_NOT_SEQUENTIAL) return;
        if (code == JWRN_BOGUS_ICC) return;
        if (code == JWRN_JPEG_EOF && reader.notices_missing_data_) return;
        if (code == JWRN_EXTRANEOUS_DATA && reader.skipped_padding(std::size_t(common->err->msg_parm.i[0]))) return;
        JpegErrors::fail(common);
    }

    /// Cameras fill up a scan, or a part of it, with a short pattern. Other bytes that are left over mean that the
    /// decoder lost its place. A plain area is coded as a pattern too, but that one starts before the decoder stopped.
    bool skipped_padding(std::size_t count) const {
        constexpr std::size_t stray_bytes = 8;  // As many as the decoder reads ahead.
        constexpr std::size_t longest_pattern = 16;
        if (codec.input_scan_number == 0 || count <= stray_bytes) return true;
        const std::string_view read =
            file_.substr(0, file_.size() - std::min(file_.size(), codec.src->bytes_in_buffer));
        for (std::size_t period = 1; period <= std::min(longest_pattern, read.size()); ++period) {
            const auto repeated = std::mismatch(read.rbegin() + std::ptrdiff_t(period), read.rend(), read.rbegin());
            const auto length = std::size_t(repeated.first - read.rbegin());
            if (length < 2 * period || length + 2 < count) continue;
            return period == 1 || length <= count + stray_bytes + 2;
        }
        return read.find_last_not_of('\0') + count <= read.size() + stray_bytes;
    }

    std::string_view file_;
    jpeg_progress_mgr progress_{};
    bool notices_missing_data_ = false;  // By another warning, so that a file which lacks only its end marker can pass.
};

/// Adobe's programs, which write nearly all such files, store the light that an ink lets through.
void inks_to_rgba(std::span<JSAMPLE> row, bool is_inverted) {
    const auto light = [&](JSAMPLE sample) { return is_inverted ? sample : 255 - sample; };
    for (std::size_t at = 0; at < row.size(); at += 4) {
        for (std::size_t ink = 0; ink < 3; ++ink) {
            row[at + ink] = JSAMPLE((light(row[at + ink]) * light(row[at + 3]) + 127) / 255);
        }
        row[at + 3] = 255;
    }
}

/// Owns libjpeg's state for writing, and the memory that it writes to.
struct JpegWriter {
    JpegWriter() { codec.err = &errors; }
    JpegWriter(const JpegWriter&) = delete;
    JpegWriter& operator=(const JpegWriter&) = delete;
    ~JpegWriter() {
        if (file != nullptr) codec.dest->term_destination(&codec);  // After an error, `file` may be out of date.
        jpeg_destroy_compress(&codec);
        std::free(file);
    }

    JpegErrors errors;
    jpeg_compress_struct codec{};
    unsigned char* file = nullptr;
    unsigned long file_bytes = 0;
};

}  // namespace

StoredPicture read_jpeg_header(std::string_view file) {
    constexpr std::string_view exif_label("Exif\0\0", 6);
    JpegReader reader(file);
    reader.read_header();
    StoredPicture picture{reader.codec.image_width, reader.codec.image_height};
    for (auto* marker = reader.codec.marker_list; marker != nullptr && picture.exif.empty(); marker = marker->next) {
        const std::string_view data(reinterpret_cast<const char*>(marker->data), marker->data_length);
        if (data.starts_with(exif_label)) picture.exif = data.substr(exif_label.size());
    }
    JOCTET* icc = nullptr;
    unsigned size = 0;
    reader.errors.guard([&] { jpeg_read_icc_profile(&reader.codec, &icc, &size); });
    const std::unique_ptr<JOCTET, decltype(&std::free)> owner(icc, std::free);
    picture.profile.icc.assign(icc, icc + size);
    return picture;
}

void decode_jpeg(std::string_view file, std::size_t channels, const RowSink& sink) {
    JpegReader reader(file);
    reader.read_header();
    jpeg_decompress_struct& codec = reader.codec;
    const bool has_inks = codec.out_color_space == JCS_CMYK;
    if (!has_inks) codec.out_color_space = channels == 1 ? JCS_GRAYSCALE : JCS_EXT_RGBA;
    reader.errors.guard([&] { jpeg_start_decompress(&codec); });

    const RowFormat format{Scalar::u8, std::size_t(codec.output_components)};
    std::vector<JSAMPLE> row(codec.output_width * format.channels);
    JSAMPROW start = row.data();
    while (codec.output_scanline < codec.output_height) {
        reader.errors.guard([&] { jpeg_read_scanlines(&codec, &start, 1); });
        if (has_inks) inks_to_rgba(row, codec.saw_Adobe_marker == TRUE);
        sink(format, reinterpret_cast<std::byte*>(start));
    }
    reader.errors.guard([&] { jpeg_finish_decompress(&codec); });
}

std::string encode_jpeg(std::size_t width, std::size_t height, std::size_t channels, int quality, std::string_view icc,
                        const RowSource& rows) {
    JpegWriter writer;
    jpeg_compress_struct& codec = writer.codec;
    writer.errors.guard([&] {
        jpeg_create_compress(&codec);
        jpeg_mem_dest(&codec, &writer.file, &writer.file_bytes);
        codec.image_width = JDIMENSION(width);
        codec.image_height = JDIMENSION(height);
        codec.input_components = int(channels);
        codec.in_color_space = channels == 1 ? JCS_GRAYSCALE : channels == 3 ? JCS_RGB : JCS_EXT_RGBX;
        jpeg_set_defaults(&codec);
        jpeg_set_quality(&codec, quality, TRUE);
        jpeg_start_compress(&codec, TRUE);
        if (!icc.empty())
            jpeg_write_icc_profile(&codec, reinterpret_cast<const JOCTET*>(icc.data()), unsigned(icc.size()));
    });
    for (std::size_t y = 0; y < height; ++y) {
        auto* row = const_cast<JSAMPROW>(reinterpret_cast<const JSAMPLE*>(rows()));  // The library only reads it.
        writer.errors.guard([&] { jpeg_write_scanlines(&codec, &row, 1); });
    }
    writer.errors.guard([&] { jpeg_finish_compress(&codec); });
    return {reinterpret_cast<const char*>(writer.file), writer.file_bytes};
}

}  // namespace pdlb::io
