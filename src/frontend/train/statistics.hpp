#pragma once

#include <span>
#include <vector>

namespace pdlb::train {

struct Comparison {
    double measured = 0;
    double predicted = 0;
};

struct Accuracy {
    double mae = 0;
    double rmse = 0;
    double r2 = 0;
    double r2_of_logarithms = 0;  ///< Where short jobs count as much as long ones.
    double median_error = 0;      ///< Of |predicted - measured| / measured.
    /// The factors, either way, within which half and nine in ten of the predictions lie.
    double median_factor = 0;
    double p90_factor = 0;
};

/// Of positive times. With no comparisons, every figure is NaN.
Accuracy accuracy_of(std::span<const Comparison> comparisons);

/// Pearson's correlation; 0 if either series is constant.
double pearson(std::span<const double> first, std::span<const double> second);

}  // namespace pdlb::train
