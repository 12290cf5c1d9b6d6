#include "io/formats/random.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "pdlb/error.hpp"

namespace pdlb::io {
namespace {

/// Turns positions into SplitMix64's outputs there, in the stream that `key` starts. `Bits` may be a vector.
template <class Bits>
[[gnu::always_inline]] inline void scramble(std::uint64_t key, Bits& bits) {
    bits = key + (bits + 1) * 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30U)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27U)) * 0x94D049BB133111EBU;
    bits ^= bits >> 31U;
}

std::uint64_t random_bits(std::uint64_t key, std::uint64_t position) {
    scramble(key, position);
    return position;
}

struct DrawFloats {
    float min;
    float step;
    float last;

    std::array<float, 2> operator()(std::uint64_t bits) const {
        const float one = min + step * float(std::int32_t(bits >> 40U));
        const float other = min + step * float(std::int32_t(bits & 0xFFFFFFU));
        return {one < last ? one : last, other < last ? other : last};
    }
};

/// Fills as much of `out` as is quicker by vectors, and returns the number of draws.
template <class Draw>
std::size_t draw_by_vectors(Draw /*draw*/, std::uint64_t /*key*/, std::uint64_t /*position*/,
                            std::span<std::byte> /*out*/) {
    return 0;
}

#ifdef __x86_64__
/// Only AVX-512 multiplies vectors of 64-bit integers.
[[gnu::target("avx512dq")]] std::size_t draw_by_avx512(DrawFloats draw, std::uint64_t key, std::uint64_t position,
                                                       std::span<std::byte> out) {
    using Bits [[gnu::vector_size(64)]] = std::uint64_t;
    using Steps [[gnu::vector_size(64)]] = std::int32_t;
    using Floats [[gnu::vector_size(64)]] = float;
    std::size_t draws = 0;
    for (; out.size() >= sizeof(Floats); out = out.subspan(sizeof(Floats)), draws += 8) {
        Bits bits = Bits{0, 1, 2, 3, 4, 5, 6, 7} + (position + draws);
        scramble(key, bits);
        const auto steps = reinterpret_cast<Steps>(bits >> 40U | (bits & 0xFFFFFFU) << 32U);
        Floats drawn = draw.min + draw.step * __builtin_convertvector(steps, Floats);
        drawn = drawn < draw.last ? drawn : draw.last;
        std::memcpy(out.data(), &drawn, sizeof drawn);
    }
    return draws;
}

std::size_t draw_by_vectors(DrawFloats draw, std::uint64_t key, std::uint64_t position, std::span<std::byte> out) {
    return __builtin_cpu_supports("avx512dq") ? draw_by_avx512(draw, key, position, out) : 0;
}
#endif

/// `Draw` turns 64 random bits into one or more scalars.
template <class Draw>
class RandomSource final : public Source {
public:
    RandomSource(std::uint64_t seed, Draw draw) : key_(random_bits(seed, 0)), draw_(draw) {}

    void read(std::size_t offset, std::span<std::byte> out) const override {
        const Draw draw = draw_;  // Copies that `out` cannot alias stay in registers.
        const std::uint64_t key = key_;
        constexpr std::size_t unit = sizeof draw(0);
        const std::size_t done = draw_by_vectors(draw, key, offset / unit, out);
        std::byte* to = out.data() + done * unit;
        std::uint64_t position = offset / unit + done;
        for (std::size_t left = out.size() / unit - done; left > 0; --left, to += unit) {
            const auto drawn = draw(random_bits(key, position++));
            std::memcpy(to, &drawn, unit);
        }
        const auto last = draw(random_bits(key, position));
        if (out.size() % unit != 0) std::memcpy(to, &last, out.size() % unit);
    }

private:
    std::uint64_t key_;
    Draw draw_;
};

template <class Draw>
std::shared_ptr<const Source> source_drawing(std::uint64_t seed, Draw draw) {
    return std::make_shared<RandomSource<Draw>>(seed, draw);
}

Number rounded_to(Scalar scalar, Number value) {
    std::array<std::byte, 8> stored{};
    encode_scalar(value, scalar, stored.data());
    return decode_scalar(scalar, stored.data());
}

template <class Unsigned>
std::shared_ptr<const Source> random_integers(std::uint64_t seed, Number min, Number max) {
    __extension__ using Wide = unsigned __int128;
    const std::uint64_t first = min < 0 ? std::uint64_t(std::int64_t(min)) : std::uint64_t(min);
    const auto last_step = std::uint64_t(max - 1 - min);
    return source_drawing(seed, [=](std::uint64_t bits) {
        return static_cast<Unsigned>(first + std::uint64_t((Wide{bits} * last_step + bits) >> 64U));
    });
}

std::shared_ptr<const Source> random_floats(std::uint64_t seed, float min, float max) {
    return source_drawing(seed, DrawFloats{min, max * 0x1p-24F - min * 0x1p-24F, std::nextafter(max, min)});
}

std::shared_ptr<const Source> random_doubles(std::uint64_t seed, double min, double max) {
    const double step = max * 0x1p-53 - min * 0x1p-53;
    const double last = std::nextafter(max, min);
    return source_drawing(
        seed, [=](std::uint64_t bits) { return std::min(min + step * double(std::int64_t(bits >> 11U)), last); });
}

std::shared_ptr<const Source> random_halves(std::uint64_t seed, double min, double max) {
    return source_drawing(seed, [=](std::uint64_t bits) {
        std::array<std::byte, 2> half{};
        encode_scalar(min + (max - min) * double(bits >> 40U) * 0x1p-24, Scalar::f16, half.data());
        if (decode_scalar(Scalar::f16, half.data()) >= max) encode_scalar(min, Scalar::f16, half.data());
        return half;
    });
}

Number default_random_max(Scalar scalar) {
    if (is_floating(scalar)) return 1;
    const bool is_signed =
        scalar == Scalar::i8 || scalar == Scalar::i16 || scalar == Scalar::i32 || scalar == Scalar::i64;
    return std::ldexp(1.0L, int(8 * size_of(scalar)) - (is_signed ? 1 : 0));
}

}  // namespace

std::shared_ptr<const Source> random_source(Scalar scalar, std::uint64_t seed, Number min, std::optional<Number> max) {
    Number end = max.value_or(default_random_max(scalar));
    min = rounded_to(scalar, min);
    if (min < end) end = is_floating(scalar) ? rounded_to(scalar, end) : rounded_to(scalar, end - 1) + 1;
    if (!(min < end) || !std::isfinite(end - min)) {
        throw InputError(fmt::format("random numbers need a finite min below their max, and these are {} and {}",
                                     format_number(min), format_number(end)));
    }
    if (scalar == Scalar::f16) return random_halves(seed, double(min), double(end));
    if (scalar == Scalar::f32) return random_floats(seed, float(min), float(end));
    if (scalar == Scalar::f64) return random_doubles(seed, double(min), double(end));
    if (size_of(scalar) == 1) return random_integers<std::uint8_t>(seed, min, end);
    if (size_of(scalar) == 2) return random_integers<std::uint16_t>(seed, min, end);
    if (size_of(scalar) == 4) return random_integers<std::uint32_t>(seed, min, end);
    return random_integers<std::uint64_t>(seed, min, end);
}

}  // namespace pdlb::io
