#pragma once

#include <array>
#include <span>
#include <vector>

#include "predict/terms.hpp"

namespace pdlb::predict {

/// What the forest sees of a launch: mostly ratios, which mean the same at sizes beyond the training data.
/// `seconds` holds each term's part of the analytic time.
std::vector<float> launch_features(const kernel::LaunchWork& work, const Hardware& hardware,
                                   std::span<const double> seconds);

/// The static features that the paper's selection kept.
inline constexpr std::array paper_selection{
    kernel::StaticFeature::allocas,      kernel::StaticFeature::float_mul, kernel::StaticFeature::float_div,
    kernel::StaticFeature::compares,     kernel::StaticFeature::float_sub, kernel::StaticFeature::calls,
    kernel::StaticFeature::instructions, kernel::StaticFeature::int_ops,   kernel::StaticFeature::loop_ops};

/// The sums over a job's kernels.
kernel::StaticFeatures static_features_of(const JobWork& job);

/// What the paper's model sees of a job: its nine features, and the bytes of its buffers.
std::vector<float> paper_features(const JobWork& job);

}  // namespace pdlb::predict
