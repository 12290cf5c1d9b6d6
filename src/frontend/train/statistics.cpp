#include "frontend/train/statistics.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace pdlb::train {
namespace {

double covariance(const Eigen::ArrayXd& first, const Eigen::ArrayXd& second) {
    return ((first - first.mean()) * (second - second.mean())).mean();
}

double quantile(Eigen::ArrayXd values, double share) {
    std::sort(values.begin(), values.end());
    const double position = share * double(values.size() - 1);
    const double below = std::floor(position);
    return std::lerp(values[Eigen::Index(below)], values[Eigen::Index(std::ceil(position))], position - below);
}

}  // namespace

Accuracy accuracy_of(std::span<const Comparison> comparisons) {
    if (comparisons.empty()) return {NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    Eigen::ArrayXd measured(comparisons.size());
    Eigen::ArrayXd predicted(comparisons.size());
    std::ranges::transform(comparisons, measured.data(), &Comparison::measured);
    std::ranges::transform(comparisons, predicted.data(), &Comparison::predicted);
    const double square = (predicted - measured).square().mean();
    const Eigen::ArrayXd factors = (predicted / measured).max(measured / predicted);
    return {.mae = (predicted - measured).abs().mean(),
            .rmse = std::sqrt(square),
            .r2 = 1 - square / covariance(measured, measured),
            .r2_of_logarithms =
                1 - (predicted / measured).log().square().mean() / covariance(measured.log(), measured.log()),
            .median_error = quantile((predicted / measured - 1).abs(), 0.5),
            .median_factor = quantile(factors, 0.5),
            .p90_factor = quantile(factors, 0.9)};
}

double pearson(std::span<const double> first, std::span<const double> second) {
    const auto x = Eigen::ArrayXd::Map(first.data(), std::ssize(first));
    const auto y = Eigen::ArrayXd::Map(second.data(), std::ssize(second));
    const double spread = std::sqrt(covariance(x, x) * covariance(y, y));
    return spread > 0 ? covariance(x, y) / spread : 0;
}

}  // namespace pdlb::train
