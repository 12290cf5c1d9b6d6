#pragma once

#include <cmath>

#include "job/data_type.hpp"

namespace pdlb::inline job {

/// IEEE 754 binary16, which C++20 lacks.
struct Half {
    static constexpr Number max = 65504;
    std::uint16_t bits = 0;

    Half() = default;
    explicit Half(Number value) : bits(std::signbit(value) ? 0x8000 : 0) {
        const Number size = std::fabs(value);
        if (!std::isfinite(size)) {
            bits |= std::isnan(size) ? 0x7E00 : 0x7C00;
            return;
        }
        const int exponent = size < 0x1p-14L ? -14 : std::ilogb(size);
        // The implicit leading one, and a carry from rounding, both land in the exponent's field.
        bits |= std::uint16_t(((exponent + 14) << 10) + std::lrint(std::ldexp(size, 10 - exponent)));
    }

    explicit operator Number() const {
        const int exponent = (bits >> 10) & 31;
        const int fraction = bits & 1023;
        Number size = exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(fraction + 1024, exponent - 25);
        if (exponent == 31) size = fraction == 0 ? HUGE_VALL : std::numeric_limits<Number>::quiet_NaN();
        return (bits & 0x8000) != 0 ? -size : size;
    }
};

/// Calls `visitor` with a zero of the C++ type that matches `scalar`.
template <class Visitor>
auto visit_scalar(Scalar scalar, const Visitor& visitor) {
    // clang-format off
    switch (scalar) {
        case Scalar::i8: return visitor(std::int8_t{});
        case Scalar::u8: return visitor(std::uint8_t{});
        case Scalar::i16: return visitor(std::int16_t{});
        case Scalar::u16: return visitor(std::uint16_t{});
        case Scalar::i32: return visitor(std::int32_t{});
        case Scalar::u32: return visitor(std::uint32_t{});
        case Scalar::i64: return visitor(std::int64_t{});
        case Scalar::u64: return visitor(std::uint64_t{});
        case Scalar::f16: return visitor(Half{});
        case Scalar::f32: return visitor(float{});
        case Scalar::f64: break;
    }
    // clang-format on
    return visitor(double{});
}

}  // namespace pdlb::inline job
