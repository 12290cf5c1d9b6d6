#pragma once

#include <cstddef>

#include "job/data_type.hpp"

// Conversions of one row of pixels. A sample is a `uchar` or a `ushort` over its whole range, or floating from 0 to 1.

namespace pdlb::io {

/// The floating values that stand for black and white.
struct SampleRange {
    double min = 0;
    double max = 1;
};

/// How far floating samples stray from the range 0 to 1.
struct SampleSpread {
    double least = 0;  ///< Of the samples, and 0.
    double most = 0;
    std::size_t far_outside = 0;  ///< By more than a quarter of the range.
    bool has_nan = false;
};

bool is_sample_type(Scalar scalar);

/// Rounds to the nearest. Floating values are clamped, and NaN is black.
void convert_samples(Scalar from, const std::byte* in, Scalar to, std::byte* out, std::size_t count,
                     SampleRange range = {});
/// Of the first `channels` of each pixel, which has `stride` samples.
SampleSpread measure_samples(Scalar scalar, const std::byte* in, std::size_t pixels, std::size_t channels,
                             std::size_t stride);
/// In place, for integer samples: RGB or RGBA becomes grey by the weights of Rec. 601, as in JPEG. Of RGBA, alpha stays
/// if `to_channels` is 2.
void colour_to_grey(Scalar scalar, std::byte* row, std::size_t pixels, std::size_t from_channels,
                    std::size_t to_channels);
/// Copies the first `bytes` of each pixel. The strides are in bytes.
void copy_pixels(const std::byte* in, std::ptrdiff_t in_stride, std::byte* out, std::ptrdiff_t out_stride,
                 std::size_t bytes, std::size_t pixels);

}  // namespace pdlb::io
