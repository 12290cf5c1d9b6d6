#include <fcntl.h>

#include <algorithm>

#include "io/formats/file_source.hpp"
#include "io/formats/format_files.hpp"
#include "io/formats/picture_codecs.hpp"

namespace pdlb::io {
namespace {

constexpr std::uint64_t max_picture_file_bytes = std::uint64_t{4} << 30U;

/// Only parsing tells how much a camera has put before the pixels, so ever more of the file is tried.
PictureHeader read_picture_header(const std::filesystem::path& path, std::uint64_t size) {
    if (size > max_picture_file_bytes) throw InputError("is larger than the limit of 4 GiB for a picture");
    const File file(path, O_RDONLY);
    const auto read = [&](std::uint64_t at, std::size_t count) { return read_bytes(file, at, count); };
    const bool is_png = picture_format_in(read_signature(path, size)) == PictureFormat::png;
    const bool needs_all = is_png && !find_png_chunk("eXIf", size, read).empty();
    for (std::uint64_t tried = needs_all ? size : 4096;; tried *= 16) {
        try {
            return parse_picture_header(read(0, std::min(size, tried)));
        } catch (const UnreadablePicture&) {
            if (tried >= size) throw;
        }
    }
}

}  // namespace

ArrayFile open_picture(const StampedFile& file, const ArrayHints& hints, const ArrayPart& /*part*/) {
    PictureHeader header = about_file(file.path, [&] { return read_picture_header(file.path, file.stamp.size); });
    if (file.stamp.size < header.least_file_bytes) {
        throw InputError(fmt::format("{} is cut short: it has {} bytes, and its pixels need {}", file.path,
                                     file.stamp.size, header.least_file_bytes));
    }
    const ArrayLayout layout = about_file(file.path, [&] { return picture_layout(header, hints); });
    const PictureTraits traits{header.traits.has_16_bits, std::move(header.traits.profile)};
    const auto load = [path = file.path, header, type = layout.type](std::size_t, std::span<std::byte> out) {
        const std::string bytes = read_file(path, max_picture_file_bytes);
        about_file(path, [&] {
            const PictureHeader now = parse_picture_header(bytes);
            if (now.format != header.format || now.shape != header.shape || now.orientation != header.orientation)
                refuse_changed(path);
            decode_picture(bytes, header, type, out);
        });
    };
    return {layout, file_source({file}, {load, false, picture_decoding_s(header)}), file.stamp, traits};
}

}  // namespace pdlb::io
