#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

struct inflate_state;

// A PNG file's chunks, and the zlib stream that its IDAT chunks hold.

namespace pdlb::io {

constexpr std::string_view png_signature = "\x89PNG\r\n\x1A\n";
/// Rows are inflated and deflated about this much at a time, which stays in the cache.
constexpr std::size_t png_strip_bytes = 256 << 10;

/// A number as PNG stores it.
std::string png_number(std::uint32_t number);
void append_png_chunk(std::string& file, std::string_view name, std::string_view data);

/// Inflates the IDAT chunks with ISA-L. It tells only whether they are flawless, and not what is wrong.
class IdatReader {
public:
    /// `chunks` starts with a chunk, at or before the first IDAT.
    explicit IdatReader(std::string_view chunks);
    ~IdatReader();

    /// Whether it could fill `out`.
    bool read(std::span<std::byte> out);
    /// Whether the stream ends here, with the right checksum.
    bool ends();

private:
    std::size_t inflate(std::span<std::byte> out);
    bool take_chunk();

    std::string_view rest_;
    std::unique_ptr<inflate_state> state_;
    bool is_damaged_ = false;
};

/// Gives the next part of the filtered rows, which is valid until the next call. It is empty after the last.
using FilteredSource = std::function<std::span<std::byte>()>;

/// `compression` is zlib's level. The lower ones use ISA-L where that compresses about as well.
void append_idat_chunks(std::string& file, int compression, const FilteredSource& source);

}  // namespace pdlb::io
