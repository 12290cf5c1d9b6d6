#include "io/formats/pixels.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>

namespace pdlb::io {
namespace {

/// Rows need not be aligned.
template <class Sample>
struct Samples {
    static constexpr double white = std::is_integral_v<Sample> ? double(std::numeric_limits<Sample>::max()) : 1;

    static Sample at(const std::byte* row, std::size_t index) {
        Sample sample{};
        std::memcpy(&sample, row + index * sizeof sample, sizeof sample);
        return sample;
    }
    static void set(std::byte* row, std::size_t index, Sample sample) {
        std::memcpy(row + index * sizeof sample, &sample, sizeof sample);
    }
    static double fraction(const std::byte* row, std::size_t index) { return at(row, index) / white; }
    static void set_fraction(std::byte* row, std::size_t index, double value) {
        if constexpr (std::is_integral_v<Sample>) value = (value > 0 ? std::min(value, 1.0) : 0) * white + 0.5;
        set(row, index, Sample(value));
    }
};

struct HalfSamples {
    static double fraction(const std::byte* row, std::size_t index) {
        return double(decode_scalar(Scalar::f16, row + 2 * index));
    }
    static void set_fraction(std::byte* row, std::size_t index, double value) {
        encode_scalar(value, Scalar::f16, row + 2 * index);
    }
};

template <class Visitor>
void visit_samples(Scalar scalar, const Visitor& visitor) {
    if (scalar == Scalar::u8) return visitor(Samples<std::uint8_t>{});
    if (scalar == Scalar::u16) return visitor(Samples<std::uint16_t>{});
    if (scalar == Scalar::f16) return visitor(HalfSamples{});
    if (scalar == Scalar::f32) return visitor(Samples<float>{});
    visitor(Samples<double>{});
}

/// Of red, green and blue, in 65,536ths.
constexpr std::array<std::uint32_t, 3> grey_weights{19595, 38470, 7471};

/// Four pixels at a time, in floats, which hold the sums exactly. Returns how many it has done, which is never all.
std::size_t weigh_bytes_into_grey(std::byte* row, std::size_t pixels, std::size_t from) {
    using Words = std::int32_t __attribute__((vector_size(16)));
    using Floats = float __attribute__((vector_size(16)));
    using Bytes = std::uint8_t __attribute__((vector_size(4)));
    std::size_t x = 0;
    for (; std::endian::native == std::endian::little && x + 4 < pixels; x += 4) {
        const auto word = [&](std::size_t step) { return Samples<std::int32_t>::at(row + from * (x + step), 0); };
        const Words words{word(0), word(1), word(2), word(3)};
        const auto weighed = [&](std::size_t colour) {
            return __builtin_convertvector((words >> int(8 * colour)) & 0xFF, Floats) * float(grey_weights[colour]);
        };
        const Words sums = __builtin_convertvector(weighed(0) + weighed(1) + weighed(2), Words);
        const auto greys = __builtin_convertvector((sums + 32768) >> 16, Bytes);
        std::memcpy(row + x, &greys, sizeof greys);
    }
    return x;
}

template <class Sample>
void weigh_into_grey(std::byte* row, std::size_t pixels, std::size_t from, std::size_t to) {
    using Row = Samples<Sample>;
    for (std::size_t x = sizeof(Sample) == 1 && to == 1 ? weigh_bytes_into_grey(row, pixels, from) : 0; x < pixels;
         ++x) {
        const auto weighed = [&](std::size_t colour) { return grey_weights[colour] * Row::at(row, from * x + colour); };
        Row::set(row, to * x, Sample((weighed(0) + weighed(1) + weighed(2) + 32768U) >> 16U));
        if (to == 2) Row::set(row, 2 * x + 1, Row::at(row, from * x + 3));
    }
}

}  // namespace

bool is_sample_type(Scalar scalar) {
    return scalar == Scalar::u8 || scalar == Scalar::u16 || is_floating(scalar);
}

void convert_samples(Scalar from, const std::byte* in, Scalar to, std::byte* out, std::size_t count,
                     SampleRange range) {
    const double scale = 1 / (range.max - range.min);
    visit_samples(from, [&](auto source) {
        visit_samples(to, [&](auto target) {
            for (std::size_t index = 0; index < count; ++index)
                target.set_fraction(out, index, (source.fraction(in, index) - range.min) * scale);
        });
    });
}

SampleSpread measure_samples(Scalar scalar, const std::byte* in, std::size_t pixels, std::size_t channels,
                             std::size_t stride) {
    SampleSpread spread;
    visit_samples(scalar, [&](auto source) {
        for (std::size_t pixel = 0; pixel < pixels; ++pixel) {
            for (std::size_t channel = 0; channel < channels; ++channel) {
                const double value = source.fraction(in, pixel * stride + channel);
                if (value < -0.25 || value > 1.25) ++spread.far_outside;
                if (std::isnan(value)) spread.has_nan = true;
                spread.least = std::min(spread.least, value);
                spread.most = std::max(spread.most, value);
            }
        }
    });
    return spread;
}

void colour_to_grey(Scalar scalar, std::byte* row, std::size_t pixels, std::size_t from_channels,
                    std::size_t to_channels) {
    if (scalar == Scalar::u8) return weigh_into_grey<std::uint8_t>(row, pixels, from_channels, to_channels);
    weigh_into_grey<std::uint16_t>(row, pixels, from_channels, to_channels);
}

void copy_pixels(const std::byte* in, std::ptrdiff_t in_stride, std::byte* out, std::ptrdiff_t out_stride,
                 std::size_t bytes, std::size_t pixels) {
    const auto copy_each = [&](auto size) {
        for (std::ptrdiff_t x = 0; x < std::ptrdiff_t(pixels); ++x)
            std::memcpy(out + x * out_stride, in + x * in_stride, size);
    };
    if (in_stride == out_stride && in_stride == std::ptrdiff_t(bytes)) {
        std::memcpy(out, in, bytes * pixels);
    } else if (bytes == 1) {  // The usual sizes, known to the compiler, take no call.
        copy_each(std::integral_constant<std::size_t, 1>{});
    } else if (bytes == 4) {
        copy_each(std::integral_constant<std::size_t, 4>{});
    } else {
        copy_each(bytes);
    }
}

}  // namespace pdlb::io
