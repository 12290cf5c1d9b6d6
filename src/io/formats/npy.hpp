#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

#include "io/formats/array.hpp"

namespace pdlb::io {

/// The most of a file's start that its header may take.
constexpr std::size_t max_npy_header_bytes = 16384;

struct NpyHeader {
    Scalar scalar = Scalar::f32;  ///< NumPy's bool is read as uchar.
    Shape shape;
    bool big_endian = false;
    bool fortran_order = false;
    std::size_t data_offset = 0;

    std::size_t data_bytes() const { return count_elements(shape) * size_of(scalar); }
};

/// Reads versions 1 to 3, from the file's first bytes. Throws InputError, whose message follows the file's name.
NpyHeader parse_npy_header(std::string_view start);

/// Puts the data into this machine's byte order and into C's order. Unless it is in Fortran's, a part will do.
void normalize_npy_data(const NpyHeader& header, std::span<std::byte> data);

/// The header that numpy.save writes.
std::string format_npy_header(Scalar scalar, const Shape& shape);

}  // namespace pdlb::io
