#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace pdlb::inline job {

/// Any number that a job computes with. It holds every 64-bit integer and every double exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

enum class Scalar : std::uint8_t { i8, u8, i16, u16, i32, u32, i64, u64, f16, f32, f64 };

std::size_t size_of(Scalar scalar);
bool is_floating(Scalar scalar);

/// An OpenCL C scalar or vector type.
struct DataType {
    Scalar scalar = Scalar::f32;
    std::uint8_t width = 1;  ///< 1, 2, 3, 4, 8 or 16.

    /// From its OpenCL C name: "float", "uchar4".
    static std::optional<DataType> parse(std::string_view name);
    std::string name() const;
    /// A vector of three takes the room of four.
    std::size_t stored_width() const { return width == 3 ? 4 : width; }
    std::size_t size() const { return size_of(scalar) * stored_width(); }

    bool operator==(const DataType&) const = default;
};

struct StructLayout;

/// Writes `value` to `out` as a `scalar`. Floating types round; a fraction in an integer type, or a finite value out
/// of the type's range, throws InputError.
void encode_scalar(Number value, Scalar scalar, std::byte* out);
Number decode_scalar(Scalar scalar, const std::byte* in);

/// Integers in full and with no ".0"; others in the shortest form that reads back as the same double.
std::string format_number(Number value);

}  // namespace pdlb::inline job
