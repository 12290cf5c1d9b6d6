#include "io/formats/npy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>

#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr std::string_view npy_magic = "\x93NUMPY";
/// In the order of Scalar.
constexpr std::array<std::string_view, 11> npy_codes{"i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"};

[[noreturn]] void fail_as_damaged() {
    throw InputError("has a damaged .npy header: save it again with numpy.save");
}

/// Reads the Python literal that a header holds.
class NpyLiteral {
public:
    explicit NpyLiteral(std::string_view text) : rest_(text) {}

    bool take(std::string_view token) {
        rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
        if (!rest_.starts_with(token)) return false;
        rest_.remove_prefix(token.size());
        return true;
    }

    void expect(std::string_view token) {
        if (!take(token)) fail_as_damaged();
    }

    std::string_view quoted() {
        const std::string_view quote = take("\"") ? "\"" : "'";
        if (quote == "'") expect(quote);
        const std::string_view text = rest_.substr(0, rest_.find(quote));
        rest_.remove_prefix(text.size());
        expect(quote);
        return text;
    }

    bool boolean() {
        if (take("True")) return true;
        expect("False");
        return false;
    }

    Shape tuple() {
        Shape shape;
        expect("(");
        while (!take(")")) {
            const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), shape.emplace_back());
            if (error != std::errc() || shape.size() > max_dimensions) fail_as_damaged();
            rest_.remove_prefix(std::size_t(end - rest_.data()));
            take("L");  // Python 2 marked long integers.
            take(",");
        }
        return shape;
    }

private:
    std::string_view rest_;
};

std::string_view advice_for_dtype(std::string_view code) {
    if (code.starts_with('c')) return "save a.astype('complex128')";
    if (code.starts_with('M') || code.starts_with('m')) return "save a.astype('int64')";
    return "convert it to an integer or float type of up to 64 bits with astype";
}

void read_dtype(NpyLiteral& literal, NpyHeader& header) {
    if (literal.take("[")) {
        throw InputError("holds a structured array: save each field as an array, or a.view('uint8') for structs");
    }
    std::string_view code = literal.quoted();
    header.big_endian = code.starts_with('>');
    if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
    header.is_complex = code == "c8" || code == "c16";
    if (header.is_complex) code = code == "c8" ? "f4" : "f8";
    const auto* found = std::ranges::find(npy_codes, code == "b1" || code == "?" ? "u1" : code);
    if (found == npy_codes.end()) {
        throw InputError(fmt::format("holds dtype '{}', which OpenCL lacks: {}", code, advice_for_dtype(code)));
    }
    header.scalar = static_cast<Scalar>(found - npy_codes.begin());
}

void read_dictionary(std::string_view text, NpyHeader& header) {
    NpyLiteral literal(text);
    unsigned seen = 0;
    literal.expect("{");
    while (!literal.take("}")) {
        const std::string_view key = literal.quoted();
        literal.expect(":");
        if (key == "descr") {
            read_dtype(literal, header);
            seen |= 1U;
        } else if (key == "fortran_order") {
            header.fortran_order = literal.boolean();
            seen |= 2U;
        } else if (key == "shape") {
            header.shape = literal.tuple();
            seen |= 4U;
        } else {
            fail_as_damaged();
        }
        literal.take(",");
    }
    if (seen != 7U) fail_as_damaged();
}

void fortran_to_c_order(const Shape& shape, std::size_t unit, std::span<std::byte> data) {
    const std::vector<std::byte> stored(data.begin(), data.end());
    Shape strides(shape.size(), unit);
    for (std::size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
    Shape position(shape.size());
    std::size_t to = 0;
    for (std::size_t from = 0; from < stored.size(); from += unit) {
        std::memcpy(&data[to], &stored[from], unit);
        for (std::size_t axis = 0; axis < shape.size(); ++axis) {
            to += strides[axis];
            if (++position[axis] < shape[axis]) break;
            to -= strides[axis] * shape[axis];
            position[axis] = 0;
        }
    }
}

/// In Fortran's order, the frames are a run in each column.
void gather_fortran_frames(const NpyHeader& header, const Frames& frames, const ReadAt& read_at,
                           std::span<std::byte> out) {
    const std::size_t unit = header.type().size();
    const std::size_t column = frames.total * unit;
    const std::size_t run = frames.count * unit;
    const std::size_t columns = out.size() / run;
    const std::size_t at_once = std::max<std::size_t>((std::size_t{1} << 20U) / column, 1);
    std::vector<std::byte> block;
    for (std::size_t first = 0; first < columns; first += at_once) {
        const std::size_t count = std::min(at_once, columns - first);
        block.resize((count - 1) * column + run);
        read_at(header.data_offset + first * column + frames.first * unit, block);
        for (std::size_t index = 0; index < count; ++index)
            std::memcpy(&out[(first + index) * run], &block[index * column], run);
    }
}

}  // namespace

NpyHeader parse_npy_header(std::string_view start) {
    if (!start.starts_with(npy_magic)) {
        throw InputError("is not a .npy file: save it with numpy.save, or name it .bin if it holds raw bytes");
    }
    if (start.size() < 12) fail_as_damaged();
    const unsigned version = static_cast<unsigned char>(start[6]);
    if (version < 1 || version > 3) {
        throw InputError(fmt::format("is .npy version {}, and versions 1 to 3 can be read", version));
    }
    const std::size_t length_bytes = version == 1 ? 2 : 4;
    std::uint32_t length = 0;
    std::memcpy(&length, &start[8], length_bytes);

    NpyHeader header;
    header.data_offset = 8 + length_bytes + length;
    read_dictionary(start.substr(8 + length_bytes, length), header);
    if (header.data_offset > start.size()) fail_as_damaged();
    if (header.data_bytes() == 0 || header.shape.size() < 2) header.fortran_order = false;
    return header;
}

NpyHeader parse_npy_header(std::string_view start, std::uint64_t size) {
    NpyHeader header = parse_npy_header(start);
    const std::uint64_t held = size - header.data_offset;
    if (held == header.data_bytes()) return header;
    throw InputError(fmt::format("has {} bytes of data where its shape {} needs {}: {}", held,
                                 format_shape(header.shape), header.data_bytes(),
                                 held < header.data_bytes() ? "it is cut short" : "save one array in each file"));
}

void read_npy_data(const NpyHeader& header, const Frames& frames, const ReadAt& read_at, std::size_t offset,
                   std::span<std::byte> out) {
    if (out.empty()) return;
    if (header.fortran_order && frames.count < frames.total) {
        gather_fortran_frames(header, frames, read_at, out);
    } else {
        read_at(header.data_offset + header.data_bytes() / frames.total * frames.first + offset, out);
    }
    if (header.big_endian) reverse_bytes(size_of(header.scalar), out);
    if (header.fortran_order) fortran_to_c_order(frames.shape, header.type().size(), out);
}

std::string format_npy_header(Scalar scalar, Shape shape, bool is_complex) {
    std::string_view code = npy_codes.at(std::size_t(scalar));
    if (is_complex) {
        code = scalar == Scalar::f32 ? "c8" : "c16";
        shape.pop_back();
    }
    std::string text =
        fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}", size_of(scalar) == 1 ? '|' : '<',
                    code, fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
    // NumPy leaves room for the first extent to grow to 21 digits, and then aligns the data to 64 bytes.
    if (!shape.empty()) text.append(21 - std::to_string(shape[0]).size(), ' ');
    constexpr std::size_t prefix_bytes = 10;
    text.append(64 - (prefix_bytes + text.size() + 1) % 64, ' ').push_back('\n');
    return std::string(npy_magic) + '\1' + '\0' + char(text.size() & 0xFFU) + char(text.size() >> 8U) + text;
}

}  // namespace pdlb::io
