#include "frontend/train/statistics.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pdlb::train {
namespace {

double mean_of(std::span<const double> values) {
    return std::reduce(values.begin(), values.end()) / double(values.size());
}

double covariance(std::span<const double> first, std::span<const double> second) {
    const double first_mean = mean_of(first);
    const double second_mean = mean_of(second);
    double sum = 0;
    for (std::size_t index = 0; index < first.size(); ++index) {
        sum += (first[index] - first_mean) * (second[index] - second_mean);
    }
    return sum / double(first.size());
}

}  // namespace

Accuracy accuracy_of(std::span<const Comparison> comparisons) {
    if (comparisons.empty()) return {NAN, NAN, NAN, NAN, NAN};
    const auto each = [&](const auto& function) {
        std::vector<double> values;
        values.reserve(comparisons.size());
        for (const auto& [measured, predicted] : comparisons) values.push_back(function(measured, predicted));
        return values;
    };
    const auto times = each([](double measured, double) { return measured; });
    const auto logarithms = each([](double measured, double) { return std::log(measured); });
    const auto misses = each([](double measured, double predicted) { return std::abs(predicted - measured); });
    const auto squares = each([](double measured, double predicted) { return std::pow(predicted - measured, 2); });
    const auto log_squares =
        each([](double measured, double predicted) { return std::pow(std::log(predicted / measured), 2); });
    auto errors = each([](double measured, double predicted) { return std::abs(predicted / measured - 1); });
    std::ranges::sort(errors);
    return {.mae = mean_of(misses),
            .rmse = std::sqrt(mean_of(squares)),
            .r2 = 1 - mean_of(squares) / covariance(times, times),
            .r2_of_logarithms = 1 - mean_of(log_squares) / covariance(logarithms, logarithms),
            .median_error = (errors[(errors.size() - 1) / 2] + errors[errors.size() / 2]) / 2};
}

double pearson(std::span<const double> first, std::span<const double> second) {
    const double spread = std::sqrt(covariance(first, first) * covariance(second, second));
    return spread > 0 ? covariance(first, second) / spread : 0;
}

}  // namespace pdlb::train
