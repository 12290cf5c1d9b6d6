#include "frontend/train/statistics.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace pdlb::train {
namespace {

double covariance(const Eigen::ArrayXd& first, const Eigen::ArrayXd& second) {
    return ((first - first.mean()) * (second - second.mean())).mean();
}

}  // namespace

Accuracy accuracy_of(std::span<const Comparison> comparisons) {
    if (comparisons.empty()) return {NAN, NAN, NAN, NAN, NAN};
    Eigen::ArrayXd measured(comparisons.size());
    Eigen::ArrayXd predicted(comparisons.size());
    std::ranges::transform(comparisons, measured.data(), &Comparison::measured);
    std::ranges::transform(comparisons, predicted.data(), &Comparison::predicted);
    const double square = (predicted - measured).square().mean();
    Eigen::ArrayXd errors = (predicted / measured - 1).abs();
    std::sort(errors.begin(), errors.end());
    return {.mae = (predicted - measured).abs().mean(),
            .rmse = std::sqrt(square),
            .r2 = 1 - square / covariance(measured, measured),
            .r2_of_logarithms =
                1 - (predicted / measured).log().square().mean() / covariance(measured.log(), measured.log()),
            .median_error = (errors[(errors.size() - 1) / 2] + errors[errors.size() / 2]) / 2};
}

double pearson(std::span<const double> first, std::span<const double> second) {
    const auto x = Eigen::ArrayXd::Map(first.data(), std::ssize(first));
    const auto y = Eigen::ArrayXd::Map(second.data(), std::ssize(second));
    const double spread = std::sqrt(covariance(x, x) * covariance(y, y));
    return spread > 0 ? covariance(x, y) / spread : 0;
}

}  // namespace pdlb::train
