#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <optional>
#include <string>
#include <string_view>

namespace pdlb::inline job {

/// Any number that a job computes with. It holds every 64-bit integer and every double exactly.
using Number = long double;
static_assert(std::numeric_limits<Number>::digits >= 64);

/// The value, if it is a whole number from +0 to INT32_MAX. Each launch converts several such, and x87's own rounding
/// would take as long as all the rest of pdlb's work for it.
[[gnu::always_inline]] inline std::optional<std::int32_t> as_small_count(const Number& value) {
#ifdef __x86_64__
    static_assert(std::numeric_limits<Number>::digits == 64);
    constexpr unsigned exponent_of_one = 0x3FFF;
    std::uint64_t mantissa = 0;
    std::uint16_t sign_and_exponent = 0;
    std::memcpy(&mantissa, &value, sizeof mantissa);
    std::memcpy(&sign_and_exponent, reinterpret_cast<const char*>(&value) + sizeof mantissa, sizeof sign_and_exponent);
    if (mantissa == 0 && sign_and_exponent == 0) return 0;
    const unsigned power = sign_and_exponent - exponent_of_one;
    if (power > 30 || mantissa << (power + 1) != 0) return std::nullopt;
    return std::int32_t(mantissa >> (63 - power));
#else
    const bool is_small = !std::signbit(value) && value <= INT32_MAX && Number(std::int32_t(value)) == value;
    return is_small ? std::optional(std::int32_t(value)) : std::nullopt;
#endif
}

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
