#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "io/formats/slice.hpp"

namespace pdlb::io {

/// The most of a file's start that its header may take.
constexpr std::size_t max_npy_header_bytes = 16384;

struct NpyHeader {
    Scalar scalar = Scalar::f32;  ///< NumPy's bool is read as uchar.
    Shape shape;
    bool is_complex = false;  ///< Each element is two scalars.
    bool big_endian = false;
    bool fortran_order = false;
    std::size_t data_offset = 0;

    DataType type() const { return {scalar, std::uint8_t(is_complex ? 2 : 1)}; }
    std::size_t data_bytes() const { return count_elements(shape) * type().size(); }
};

/// Reads versions 1 to 3, from the file's first bytes. Throws InputError, whose message follows the file's name.
NpyHeader parse_npy_header(std::string_view start);
/// Also checks that a file of `size` bytes holds just the data that the header claims.
NpyHeader parse_npy_header(std::string_view start, std::uint64_t size);

/// Fills `out` with the file's bytes from an offset on.
using ReadAt = std::function<void(std::uint64_t offset, std::span<std::byte> out)>;

/// Fills `out` with the data of `frames` from `offset` on, in this machine's byte order and in C's order. Data in
/// Fortran's order must be read all at once.
void read_npy_data(const NpyHeader& header, const Frames& frames, const ReadAt& read_at, std::size_t offset,
                   std::span<std::byte> out);

/// The header that numpy.save writes. For complex numbers, the last extent of `shape` holds their two parts.
std::string format_npy_header(Scalar scalar, Shape shape, bool is_complex = false);

}  // namespace pdlb::io
