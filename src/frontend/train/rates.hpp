#pragma once

#include <vector>

#include "predict/terms.hpp"

namespace pdlb::train {

/// A time that is to equal `known_s` and the terms' seconds together.
struct RateSample {
    predict::Terms terms;
    double measured_s = 0;
    double known_s = 0;
};

/// Positive rates, by least squares on the logarithm of predicted over measured, with outliers damped.
/// `usual` gives the terms' rates where the samples say nothing.
std::vector<double> fit_rates(const predict::Terms& usual, const std::vector<RateSample>& samples);

/// Weights for each column and then a constant, by ordinary least squares. `rows` holds a row for each target.
std::vector<double> fit_linear(const std::vector<float>& rows, const std::vector<float>& targets);

}  // namespace pdlb::train
