#include <fmt/format.h>

#include <algorithm>

#include "io/containers/tiff_file.hpp"

namespace pdlb::io {
namespace {

constexpr std::size_t written_strip_bytes = std::size_t{256} << 10U;
/// Leaves room below 4 GiB for data that grows as it is compressed.
constexpr std::size_t max_classic_tiff_bytes = std::size_t{4000} << 20U;

/// A vector's components are a pixel's samples, and so is a last extent that looks like RGB or RGBA.
TiffPage page_for(const StoredArray& array) {
    Shape shape = array.shape;
    const Scalar scalar = array.type.scalar;
    const bool looks_like_rgb =
        shape.size() == 3 && (shape[2] == 3 || shape[2] == 4) && (scalar == Scalar::u8 || scalar == Scalar::u16);
    const auto take_last = [&shape] {
        const std::size_t extent = shape.empty() ? 1 : shape.back();
        if (!shape.empty()) shape.pop_back();
        if (extent > UINT32_MAX) throw InputError("would have more pixels on a side than a TIFF can: save it as .npy");
        return std::uint32_t(extent);
    };
    const std::uint32_t components = array.type.width > 1 || looks_like_rgb ? take_last() : 1;
    TiffPage page;
    page.width = take_last();
    page.height = take_last();
    page.samples = std::uint16_t(array.is_complex ? 1 : components);
    page.bits = std::uint16_t(8 * size_of(scalar) * (array.is_complex ? 2 : 1));
    const bool is_signed =
        scalar == Scalar::i8 || scalar == Scalar::i16 || scalar == Scalar::i32 || scalar == Scalar::i64;
    page.format = is_floating(scalar) ? SAMPLEFORMAT_IEEEFP : is_signed ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
    if (array.is_complex) page.format = SAMPLEFORMAT_COMPLEXIEEEFP;
    if (page.samples == 3 || page.samples == 4) page.photometric = PHOTOMETRIC_RGB;
    return page;
}

void write_page(TiffFile& tiff, const TiffPage& page, int compression, std::span<std::byte> samples) {
    const auto set = [&](ttag_t tag, auto... values) { tiff.check(TIFFSetField(tiff.get(), tag, values...) != 0); };
    const std::size_t row_bytes = samples.size() / page.height;
    const auto rows = std::uint32_t(std::clamp<std::size_t>(written_strip_bytes / row_bytes, 1, page.height));
    set(TIFFTAG_IMAGEWIDTH, page.width);
    set(TIFFTAG_IMAGELENGTH, page.height);
    set(TIFFTAG_SAMPLESPERPIXEL, page.samples);
    set(TIFFTAG_BITSPERSAMPLE, page.bits);
    set(TIFFTAG_SAMPLEFORMAT, page.format);
    set(TIFFTAG_PHOTOMETRIC, page.photometric);
    set(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG);
    set(TIFFTAG_ROWSPERSTRIP, rows);
    set(TIFFTAG_COMPRESSION, compression == 0 ? COMPRESSION_NONE : COMPRESSION_ADOBE_DEFLATE);
    if (compression != 0) set(TIFFTAG_ZIPQUALITY, compression);
    const std::vector<std::uint16_t> extra(page.samples - (page.photometric == PHOTOMETRIC_RGB ? 3 : 1),
                                           page.samples <= 4 ? EXTRASAMPLE_UNASSALPHA : EXTRASAMPLE_UNSPECIFIED);
    if (!extra.empty()) set(TIFFTAG_EXTRASAMPLES, int(extra.size()), extra.data());
    for (std::uint32_t strip = 0; !samples.empty(); ++strip) {
        const std::size_t bytes = std::min(rows * row_bytes, samples.size());
        tiff.check(TIFFWriteEncodedStrip(tiff.get(), strip, samples.data(), tmsize_t(bytes)) >= 0);
        samples = samples.subspan(bytes);
    }
    tiff.check(TIFFWriteDirectory(tiff.get()) != 0);
}

}  // namespace

void write_tiff(int descriptor, std::span<const ArrayToWrite> arrays) {
    const auto& [stored, data] = arrays[0];
    const TiffPage page = page_for(stored);
    const std::size_t pages = data.size() / page.bytes();
    constexpr std::size_t page_overhead_bytes = 512;
    TiffFile tiff(descriptor, data.size() + pages * page_overhead_bytes > max_classic_tiff_bytes ? "w8" : "w");
    // As tifffile notes a shape, so that it and pdlb read any number of extents back.
    const std::string description =
        fmt::format(R"({{"shape": [{}]}})",
                    fmt::join(std::span(stored.shape).first(stored.shape.size() - (stored.is_complex ? 1 : 0)), ", "));
    tiff.check(TIFFSetField(tiff.get(), TIFFTAG_IMAGEDESCRIPTION, description.c_str()) != 0);
    // tifffile takes a plain stack that would fit before its second directory for one block, and reads other bytes.
    constexpr std::size_t most_mistaken_bytes = 1024;
    const bool may_be_mistaken = pages > 1 && data.size() - page.bytes() <= most_mistaken_bytes;
    for (std::size_t index = 0; index < pages; ++index)
        write_page(tiff, page, std::max(stored.compression, may_be_mistaken ? 1 : 0),
                   data.subspan(index * page.bytes(), page.bytes()));
}

}  // namespace pdlb::io
