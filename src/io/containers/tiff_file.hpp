#pragma once

#include <tiffio.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/containers/container.hpp"

namespace pdlb::io {

/// How a page's samples are stored.
struct TiffPage {
    std::uint32_t width = 0;
    std::uint32_t height = 0;
    std::uint32_t depth = 1;
    std::uint16_t samples = 1;  ///< In a pixel.
    std::uint16_t bits = 1;
    std::uint16_t format = SAMPLEFORMAT_UINT;
    std::uint16_t photometric = PHOTOMETRIC_MINISBLACK;
    bool is_planar = false;  ///< Its samples lie in a plane each.
    bool is_premultiplied = false;
    bool is_subsampled = false;  ///< Only libtiff's conversion to RGB can read it.

    /// Of a sample, which has a width of 2 if it is complex. Throws InputError if OpenCL has none like it.
    DataType type() const;
    /// In samples, in the order in which they are stored.
    Shape shape() const;
    std::size_t bytes() const { return count_elements(shape()) * type().size(); }
    bool operator==(const TiffPage&) const = default;
};

/// An open TIFF file, which is at one of its pages.
class TiffFile {
public:
    /// It uses a copy of `descriptor`. `mode` is that of TIFFOpen.
    TiffFile(int descriptor, const char* mode);
    TiffFile(const TiffFile&) = delete;
    TiffFile& operator=(const TiffFile&) = delete;

    TIFF* get() const { return tiff_.get(); }
    /// Throws InputError with what the library has said.
    void check(bool succeeded);

    template <class Value>
    Value field(ttag_t tag, Value absent = {}) const {
        TIFFGetField(get(), tag, &absent);
        return absent;
    }

    /// The last of the page's descriptions, or else empty. tifffile puts its own after the user's, and libtiff gives
    /// only the first.
    std::string last_description(const File& file) const;
    TiffPage page() const;
    /// Throws InputError if the page cannot be decoded, or claims more data than its file can hold.
    void check_page(const TiffPage& page, std::uint64_t file_bytes) const;
    /// The page's samples as they are stored, in this machine's byte order, and each in whole bytes.
    std::vector<std::byte> decode(const TiffPage& page);
    /// The page's colours as RGBA of 8 bits.
    std::vector<std::byte> decode_colours(const TiffPage& page);

private:
    /// A strip or a tile.
    struct Block {
        std::size_t width = 0;
        std::size_t height = 0;
        std::size_t samples = 0;
        std::size_t row_bytes = 0;
    };

    Block block_of(const TiffPage& page) const;
    void verify_deflate(std::uint32_t index, std::span<const std::byte> decoded);

    std::string error_;
    bool is_written_;
    std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

}  // namespace pdlb::io
