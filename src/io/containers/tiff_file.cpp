#include "io/containers/tiff_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <system_error>

namespace pdlb::io {
namespace {

/// A tile may be larger than a small image.
constexpr std::size_t max_spare_tile_bytes = std::size_t{64} << 20U;

int keep_tiff_error(TIFF*, void* kept, const char*, const char* format, va_list arguments) {
    std::array<char, 256> text{};
    std::vsnprintf(text.data(), text.size(), format, arguments);
    if (auto& error = *static_cast<std::string*>(kept); error.empty()) error = text.data();
    return 1;
}

/// These codecs make up what they cannot read, with only a warning.
int keep_tiff_warning(TIFF* tiff, void* kept, const char* module, const char* format, va_list arguments) {
    const std::string_view from = module != nullptr ? module : "";
    const bool is_damage = from == "JPEGLib" || from.starts_with("Fax");
    return is_damage ? keep_tiff_error(tiff, kept, module, format, arguments) : 1;
}

/// The most that a codec can shrink anything, roughly and with room to spare.
std::uint64_t max_tiff_ratio(std::uint16_t compression) {
    if (compression == COMPRESSION_NONE) return 1;
    if (compression == COMPRESSION_PACKBITS) return 64;
    const bool is_common = compression == COMPRESSION_LZW || compression == COMPRESSION_DEFLATE ||
                           compression == COMPRESSION_ADOBE_DEFLATE || compression == COMPRESSION_JPEG;
    return is_common ? 4096 : std::uint64_t{1} << 20U;
}

/// Samples of 1 to 15 bits lie packed, with the highest bit first.
void unpack_samples(const std::byte* in, std::size_t bits, std::size_t count, std::byte* out) {
    std::uint32_t held = 0;
    std::size_t held_bits = 0;
    const std::size_t unit = bits < 8 ? 1 : 2;
    for (std::size_t index = 0; index < count; ++index) {
        for (; held_bits < bits; held_bits += 8) held = held << 8U | std::uint32_t(*in++);
        held_bits -= bits;
        const std::uint32_t sample = held >> held_bits & ((1U << bits) - 1);
        std::memcpy(out + index * unit, &sample, unit);
    }
}

}  // namespace

DataType TiffPage::type() const {
    const bool is_whole = bits == 8 || bits == 16 || bits == 32 || bits == 64;
    const bool is_unsigned = format == SAMPLEFORMAT_UINT || format == SAMPLEFORMAT_VOID;
    if (is_unsigned && bits > 0 && bits < 16) return {bits <= 8 ? Scalar::u8 : Scalar::u16};
    if (is_whole && (is_unsigned || format == SAMPLEFORMAT_INT))
        return {Scalar(2 * std::countr_zero(bits / 8U) + (is_unsigned ? 1 : 0))};
    if (is_whole && bits > 8 && format == SAMPLEFORMAT_IEEEFP)
        return {bits == 16 ? Scalar::f16 : bits == 32 ? Scalar::f32 : Scalar::f64};
    if ((bits == 64 || bits == 128) && format == SAMPLEFORMAT_COMPLEXIEEEFP)
        return {bits == 64 ? Scalar::f32 : Scalar::f64, 2};
    throw InputError(fmt::format(
        "has samples of {} bits in TIFF's format {}, which OpenCL lacks: save it with 8, 16 or 32 bits", bits, format));
}

Shape TiffPage::shape() const {
    if (samples == 1) return {height, width};
    return is_planar ? Shape{samples, height, width} : Shape{height, width, samples};
}

TiffFile::TiffFile(int descriptor, const char* mode) : is_written_(mode[0] == 'w') {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                               TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_tiff_error, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_tiff_warning, &error_);
    const int copy = fcntl(descriptor, F_DUPFD_CLOEXEC, 0);
    if (copy < 0) throw InputError(fmt::format("cannot be opened: {}", std::generic_category().message(errno)));
    tiff_.reset(TIFFFdOpenExt(copy, "file", mode, options.get()));
    if (!tiff_) close(copy);
    check(tiff_ != nullptr);
}

void TiffFile::check(bool succeeded) {
    const std::string error = std::exchange(error_, "");
    if (succeeded) return;
    if (is_written_)
        throw InputError(fmt::format("could not be written: {} ({})", std::generic_category().message(errno), error));
    throw InputError(fmt::format("cannot be read as TIFF ({}): if it is damaged, fetch or export it again",
                                 error.empty() ? "it is cut short" : error));
}

std::string TiffFile::last_description(const File& file) const {
    constexpr std::uint64_t longest_bytes = 1U << 20U;
    const auto number_at = [&](std::uint64_t offset, std::size_t size) {
        std::vector<std::byte> bytes(size);
        file.read_at(offset, bytes);
        if (TIFFIsBigEndian(get()) == 0) std::ranges::reverse(bytes);
        std::uint64_t number = 0;
        for (const std::byte each : bytes) number = number << 8U | std::to_integer<std::uint64_t>(each);
        return number;
    };
    // A directory is a count, and then entries: a tag and a type of two bytes each, a length and an offset.
    const std::size_t word = TIFFIsBigTIFF(get()) != 0 ? 8 : 4;
    const std::size_t count_bytes = word == 8 ? 8 : 2;
    const std::uint64_t directory = TIFFCurrentDirOffset(get());
    for (std::uint64_t index = number_at(directory, count_bytes); index-- > 0;) {
        const std::uint64_t entry = directory + count_bytes + index * (4 + 2 * word);
        if (number_at(entry, 2) != TIFFTAG_IMAGEDESCRIPTION) continue;
        const std::uint64_t length = number_at(entry + 4, word);
        const std::uint64_t start = length <= word ? entry + 4 + word : number_at(entry + 4 + word, word);
        if (start > file.size() || length > file.size() - start) break;
        std::string text(std::min(length, longest_bytes), '\0');
        file.read_at(start, std::as_writable_bytes(std::span(text)));
        return text;
    }
    return "";
}

TiffPage TiffFile::page() const {
    TiffPage page{field<std::uint32_t>(TIFFTAG_IMAGEWIDTH),
                  field<std::uint32_t>(TIFFTAG_IMAGELENGTH),
                  field<std::uint32_t>(TIFFTAG_IMAGEDEPTH, 1),
                  field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1),
                  field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1),
                  field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
                  field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
    page.is_planar = page.samples > 1 && field<std::uint16_t>(TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    std::uint16_t extras = 0;
    const std::uint16_t* extra = nullptr;
    TIFFGetField(get(), TIFFTAG_EXTRASAMPLES, &extras, &extra);
    page.is_premultiplied = extras > 0 && extra[0] == EXTRASAMPLE_ASSOCALPHA;
    const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION);
    if (page.photometric == PHOTOMETRIC_YCBCR && compression == COMPRESSION_JPEG && !page.is_planar) {
        TIFFSetField(get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        page.photometric = PHOTOMETRIC_RGB;
    } else if (page.photometric == PHOTOMETRIC_YCBCR) {
        std::uint16_t across = 1;
        std::uint16_t down = 1;
        TIFFGetFieldDefaulted(get(), TIFFTAG_YCBCRSUBSAMPLING, &across, &down);
        page.is_subsampled = across != 1 || down != 1;
        page.is_planar = page.is_planar && !page.is_subsampled;
    }
    return page;
}

TiffFile::Block TiffFile::block_of(const TiffPage& page) const {
    Block block{page.width, std::min(field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, page.height), page.height),
                page.is_planar ? 1U : page.samples};
    if (TIFFIsTiled(get()) != 0) {
        block.width = field<std::uint32_t>(TIFFTAG_TILEWIDTH);
        block.height = field<std::uint32_t>(TIFFTAG_TILELENGTH);
    }
    block.row_bytes = (block.width * block.samples * page.bits + 7) / 8;
    return block;
}

void TiffFile::check_page(const TiffPage& page, std::uint64_t file_bytes) const {
    const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    if (TIFFIsCODECConfigured(compression) == 0) {
        throw InputError(fmt::format(
            "has TIFF's compression {}, which libtiff lacks here: save it with deflate or LZW, or with none",
            compression));
    }
    if (page.depth != 1) throw InputError("has a volume in one page: save it with a page for each plane");
    if (page.photometric == PHOTOMETRIC_LOGL || page.photometric == PHOTOMETRIC_LOGLUV)
        throw InputError("has LogLuv colours, which are not supported: save it with float samples");
    const Block block = block_of(page);
    const std::size_t block_bytes = count_elements({block.row_bytes, block.height});
    if (page.bytes() == 0 || block_bytes == 0 || block_bytes > std::max(2 * page.bytes(), max_spare_tile_bytes))
        throw InputError("is damaged: the size of its image or its tiles makes no sense");

    std::uint64_t stored = 0;
    const std::uint32_t blocks = TIFFIsTiled(get()) != 0 ? TIFFNumberOfTiles(get()) : TIFFNumberOfStrips(get());
    for (std::uint32_t index = 0; index < blocks; ++index) {
        const std::uint64_t offset = TIFFGetStrileOffset(get(), index);
        const std::uint64_t bytes = TIFFGetStrileByteCount(get(), index);
        if (offset == 0 || bytes == 0 || bytes > file_bytes || offset > file_bytes - bytes)
            throw InputError("is cut short or damaged: some of its pixels are not in the file");
        stored += bytes;
    }
    const std::uint64_t claimed = count_elements(page.shape()) / 8 * page.bits / (page.is_subsampled ? 3 : 1);
    if (claimed / max_tiff_ratio(compression) <= stored) return;
    throw InputError(fmt::format("is damaged: it claims {} by {} pixels, which is more than the file holds", page.width,
                                 page.height));
}

/// libtiff stops once it has enough bytes, and so may never come to the checksum.
void TiffFile::verify_deflate(std::uint32_t index, std::span<const std::byte> decoded) {
    const auto compression = field<std::uint16_t>(TIFFTAG_COMPRESSION);
    if (compression != COMPRESSION_ADOBE_DEFLATE && compression != COMPRESSION_DEFLATE) return;
    std::vector<Bytef> raw(TIFFGetStrileByteCount(get(), index));
    const auto read_raw = TIFFIsTiled(get()) != 0 ? TIFFReadRawTile : TIFFReadRawStrip;
    check(read_raw(get(), index, raw.data(), std::ssize(raw)) == std::ssize(raw) && raw.size() > 4);
    if (field<std::uint16_t>(TIFFTAG_FILLORDER) == FILLORDER_LSB2MSB) TIFFReverseBits(raw.data(), std::ssize(raw));
    uLong stored = 0;
    for (const Bytef byte : std::span(raw).last(4)) stored = stored << 8U | byte;
    if (stored == adler32_z(1, reinterpret_cast<const Bytef*>(decoded.data()), decoded.size())) return;

    // A predictor or the byte order may have changed the bytes since, so they are inflated again.
    z_stream stream{.next_in = raw.data(), .avail_in = uInt(raw.size())};
    int result = inflateInit(&stream);
    for (std::vector<Bytef> skipped(65536); result == Z_OK; result = inflate(&stream, Z_NO_FLUSH)) {
        stream.next_out = skipped.data();
        stream.avail_out = uInt(skipped.size());
    }
    inflateEnd(&stream);
    error_ = result == Z_STREAM_END ? "" : "a checksum is wrong";
    check(error_.empty());
}

std::vector<std::byte> TiffFile::decode(const TiffPage& page) {
    const Block block = block_of(page);
    const std::size_t unit = page.type().size();
    const std::size_t pixel = block.samples * unit;
    std::vector<std::byte> samples(page.bytes());
    std::vector<std::byte> decoded(block.row_bytes * block.height);
    const auto read_block = TIFFIsTiled(get()) != 0 ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
    std::uint32_t index = 0;
    error_.clear();
    for (std::size_t plane = 0; plane < page.samples / block.samples; ++plane) {
        for (std::size_t top = 0; top < page.height; top += block.height) {
            for (std::size_t left = 0; left < page.width; left += block.width) {
                const std::size_t rows = std::min(block.height, page.height - top);
                const std::size_t columns = std::min(block.width, page.width - left);
                const tmsize_t bytes = read_block(get(), index, decoded.data(), tmsize_t(decoded.size()));
                check(std::cmp_greater_equal(bytes, rows * block.row_bytes) && error_.empty());
                verify_deflate(index++, std::span(decoded).first(std::size_t(bytes)));
                for (std::size_t row = 0; row < rows; ++row) {
                    const std::byte* from = &decoded[row * block.row_bytes];
                    std::byte* to = &samples[((plane * page.height + top + row) * page.width + left) * pixel];
                    if (page.bits == 8 * unit) {
                        std::memcpy(to, from, columns * pixel);
                    } else {
                        unpack_samples(from, page.bits, columns * block.samples, to);
                    }
                }
            }
        }
    }
    return samples;
}

std::vector<std::byte> TiffFile::decode_colours(const TiffPage& page) {
    std::vector<std::byte> pixels(count_elements({page.height, page.width, 4}));
    error_.clear();
    // Asking for the file's own orientation leaves the rows as they are stored.
    const int result =
        TIFFReadRGBAImageOriented(get(), page.width, page.height, reinterpret_cast<std::uint32_t*>(pixels.data()),
                                  field<std::uint16_t>(TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT), 1);
    check(result != 0 && error_.empty());
    return pixels;
}

}  // namespace pdlb::io
