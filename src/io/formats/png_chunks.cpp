#include "io/formats/png_chunks.hpp"

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include <algorithm>
#include <new>
#include <vector>

#include "io/formats/picture_codecs.hpp"
#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

constexpr std::size_t chunk_frame_bytes = 12;  // The length and the name before the data, and the CRC after it.
constexpr std::size_t idat_bytes = 64 << 10;
/// Up to this level of zlib's, ISA-L compresses a photograph about as well, and five to eight times as fast.
constexpr int highest_isal_compression = 3;
/// Text and drawings shrink by more than this. ISA-L leaves them up to a fifth larger, and zlib is quick on them.
constexpr std::size_t most_isal_ratio = 6;

std::uint32_t read_png_number(std::string_view bytes) {
    std::uint32_t number = 0;
    for (const char byte : bytes.substr(0, 4)) number = number << 8U | std::uint8_t(byte);
    return number;
}

std::uint32_t png_crc(std::string_view bytes) {
    return crc32_gzip_refl(0, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

/// `Stream` is zlib's or ISA-L's, and `deflate` tells whether it has ended. Returns the size of what it has compressed.
template <class Stream, class Deflate>
std::size_t deflate_into_chunks(std::string& file, Stream& stream, const FilteredSource& source,
                                const Deflate& deflate) {
    std::string out(idat_bytes, '\0');
    std::size_t total = 0;
    const auto rewind = [&] {
        stream.next_out = reinterpret_cast<std::uint8_t*>(out.data());
        stream.avail_out = idat_bytes;
    };
    rewind();
    for (bool is_last = false, has_ended = false; !has_ended;) {
        if (stream.avail_in == 0 && !is_last) {
            const std::span<std::byte> part = source();
            stream.next_in = reinterpret_cast<std::uint8_t*>(part.data());
            stream.avail_in = std::uint32_t(part.size());
            total += part.size();
            is_last = part.empty();
        }
        has_ended = deflate(is_last);
        if (stream.avail_out > 0 && !has_ended) continue;
        append_png_chunk(file, "IDAT", std::string_view(out).substr(0, idat_bytes - stream.avail_out));
        rewind();
    }
    return total;
}

/// Returns the size of what it has compressed.
std::size_t deflate_by_isal(std::string& file, const FilteredSource& source) {
    const auto stream = std::make_unique<isal_zstream>();
    std::vector<std::uint8_t> tables(ISAL_DEF_LVL2_DEFAULT);
    isal_deflate_init(stream.get());
    stream->gzip_flag = IGZIP_ZLIB;
    stream->level = 2;
    stream->level_buf = tables.data();
    stream->level_buf_size = std::uint32_t(tables.size());
    return deflate_into_chunks(file, *stream, source, [&](bool is_last) {
        stream->end_of_stream = is_last ? 1 : 0;
        if (isal_deflate(stream.get()) != COMP_OK) throw Error("ISA-L could not compress a PNG");
        return stream->internal_state.state == ZSTATE_END;
    });
}

void deflate_by_zlib(std::string& file, int level, const FilteredSource& source) {
    constexpr int memory_level = 8;
    z_stream stream{};
    if (deflateInit2(&stream, level, Z_DEFLATED, MAX_WBITS, memory_level, Z_FILTERED) != Z_OK) throw std::bad_alloc();
    const std::unique_ptr<z_stream, int (*)(z_stream*)> owner(&stream, deflateEnd);
    deflate_into_chunks(file, stream, source, [&](bool is_last) {
        const int status = deflate(&stream, is_last ? Z_FINISH : Z_NO_FLUSH);
        if (status != Z_OK && status != Z_STREAM_END) throw Error("zlib could not compress a PNG");
        return status == Z_STREAM_END;
    });
}

/// The rows are not kept, since to inflate them again takes little time.
std::string deflate_again(std::string_view chunks, std::size_t size, int level) {
    IdatReader reader(chunks);
    std::vector<std::byte> room(std::min(size, png_strip_bytes));
    std::string again;
    deflate_by_zlib(again, level, [&] {
        const std::span part = std::span(room).first(std::min(size, room.size()));
        if (!reader.read(part)) throw Error("ISA-L could not read a PNG that it has compressed");
        size -= part.size();
        return part;
    });
    return again;
}

}  // namespace

std::string png_number(std::uint32_t number) {
    return {char(number >> 24U), char(number >> 16U), char(number >> 8U), char(number)};
}

void append_png_chunk(std::string& file, std::string_view name, std::string_view data) {
    file += png_number(std::uint32_t(data.size()));
    const std::size_t start = file.size();
    file.append(name).append(data);
    file += png_number(png_crc(std::string_view(file).substr(start)));
}

std::string find_png_chunk(std::string_view name, std::uint64_t file_size,
                           const std::function<std::string(std::uint64_t, std::size_t)>& read) {
    for (std::uint64_t at = png_signature.size(); at + chunk_frame_bytes <= file_size;) {
        const std::string start = read(at, 8);
        const std::uint64_t size = read_png_number(start);
        if (start.ends_with("IEND") || at + chunk_frame_bytes + size > file_size) break;
        if (start.ends_with(name)) return read(at + 8, size);
        at += chunk_frame_bytes + size;
    }
    return {};
}

IdatReader::IdatReader(std::string_view chunks) : rest_(chunks), state_(std::make_unique<inflate_state>()) {
    while (rest_.size() >= chunk_frame_bytes && rest_.substr(4, 4) != "IDAT")
        rest_.remove_prefix(std::min(rest_.size(), chunk_frame_bytes + read_png_number(rest_)));
    constexpr unsigned largest_window = 7;  // ISA-L does not check that half of the stream's first byte.
    is_damaged_ = rest_.size() > chunk_frame_bytes && std::uint8_t(rest_[8]) >> 4U > largest_window;
    isal_inflate_init(state_.get());
    state_->crc_flag = ISAL_ZLIB;
}

IdatReader::~IdatReader() = default;

bool IdatReader::take_chunk() {
    if (rest_.size() < chunk_frame_bytes || rest_.substr(4, 4) != "IDAT") return false;
    const std::size_t size = read_png_number(rest_);
    if (size > INT32_MAX || chunk_frame_bytes + size > rest_.size()) return false;
    if (png_crc(rest_.substr(4, 4 + size)) != read_png_number(rest_.substr(8 + size))) return false;
    state_->next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(rest_.data() + 8));  // It is only read.
    state_->avail_in = std::uint32_t(size);
    rest_.remove_prefix(chunk_frame_bytes + size);
    return true;
}

/// Returns how much it has filled.
std::size_t IdatReader::inflate(std::span<std::byte> out) {
    state_->next_out = reinterpret_cast<std::uint8_t*>(out.data());
    state_->avail_out = std::uint32_t(out.size());
    while (!is_damaged_ && state_->avail_out > 0 && state_->block_state != ISAL_BLOCK_FINISH) {
        is_damaged_ = isal_inflate(state_.get()) != ISAL_DECOMP_OK;
        if (is_damaged_ || state_->avail_out == 0 || state_->block_state == ISAL_BLOCK_FINISH) break;
        is_damaged_ = state_->avail_in > 0 || !take_chunk();
    }
    return out.size() - state_->avail_out;
}

bool IdatReader::read(std::span<std::byte> out) {
    return inflate(out) == out.size() && !is_damaged_;
}

bool IdatReader::ends() {
    std::byte more{};
    return inflate({&more, 1}) == 0 && !is_damaged_;
}

void append_idat_chunks(std::string& file, int compression, const FilteredSource& source) {
    if (compression == 0 || compression > highest_isal_compression) return deflate_by_zlib(file, compression, source);
    const std::size_t start = file.size();
    const std::size_t size = deflate_by_isal(file, source);
    const std::string_view chunks = std::string_view(file).substr(start);
    if (size <= most_isal_ratio * chunks.size()) return;
    const std::string again = deflate_again(chunks, size, compression);
    if (again.size() < chunks.size()) file.replace(start, chunks.size(), again);
}

}  // namespace pdlb::io
