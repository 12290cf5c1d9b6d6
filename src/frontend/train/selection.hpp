#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "frontend/train/measurement.hpp"

namespace pdlb::train {

/// The paper keeps each static feature whose correlation with another is this or less.
constexpr double paper_correlation_limit = -0.1;

struct Selection {
    std::vector<std::vector<double>> correlations;  ///< Between the static features, in their order.
    std::vector<std::string_view> kept;
};

/// Over the jobs whose kernels were all analysed, each once. Throws InputError if there are fewer than two.
Selection select_features(std::span<const Measurement> measurements, double limit);

}  // namespace pdlb::train
