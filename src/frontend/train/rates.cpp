#include "frontend/train/rates.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

namespace pdlb::train {
namespace {

/// Sums the normal equations of a weighted least-squares problem, row by row.
class NormalEquations {
public:
    /// `ridge` draws every unknown towards 0.
    NormalEquations(std::size_t unknowns, double ridge)
        : size_(unknowns), matrix_(unknowns * unknowns), right_(unknowns) {
        for (std::size_t index = 0; index < size_; ++index) matrix_[index * size_ + index] = ridge;
    }

    void add(const std::vector<double>& row, double target, double weight) {
        for (std::size_t first = 0; first < size_; ++first) {
            const double scaled = weight * row[first];
            if (scaled == 0) continue;
            right_[first] += scaled * target;
            for (std::size_t second = first; second < size_; ++second) {
                matrix_[first * size_ + second] += scaled * row[second];
            }
        }
    }

    std::vector<double> solve() const {
        const auto size = Eigen::Index(size_);
        const Eigen::MatrixXd lower = Eigen::Map<const Eigen::MatrixXd>(matrix_.data(), size, size);
        const Eigen::VectorXd solution = lower.ldlt().solve(Eigen::Map<const Eigen::VectorXd>(right_.data(), size));
        return {solution.begin(), solution.end()};
    }

private:
    std::size_t size_;
    std::vector<double> matrix_;
    std::vector<double> right_;
};

}  // namespace

std::vector<double> fit_rates(const predict::Terms& usual, const std::vector<RateSample>& samples) {
    constexpr int rounds = 30;
    constexpr double usual_miss = 0.3;
    constexpr double ridge = 0.1;
    constexpr double longest_step = 0.7;

    // Gauss-Newton on the logarithm of each rate over its usual value.
    std::vector<double> exponents(usual.size());
    std::vector<double> rates(usual.size());
    std::ranges::transform(usual, rates.begin(), &predict::Term::usual_rate);
    std::vector<double> slopes(usual.size());
    for (int round = 0; round < rounds; ++round) {
        NormalEquations equations(usual.size(), ridge);
        for (const RateSample& sample : samples) {
            double predicted_s = sample.known_s;
            for (std::size_t term = 0; term < rates.size(); ++term) {
                slopes[term] = sample.terms[term].amount * rates[term];
                predicted_s += slopes[term];
            }
            const double miss = std::log(sample.measured_s / predicted_s);
            double target = miss;
            for (std::size_t term = 0; term < rates.size(); ++term) {
                slopes[term] /= predicted_s;
                target += slopes[term] * exponents[term];
            }
            equations.add(slopes, target, usual_miss / std::max(usual_miss, std::abs(miss)));
        }
        const std::vector<double> wanted = equations.solve();
        for (std::size_t term = 0; term < rates.size(); ++term) {
            exponents[term] += 0.7 * std::clamp(wanted[term] - exponents[term], -longest_step, longest_step);
            rates[term] = usual[term].usual_rate * std::exp(exponents[term]);
        }
    }
    return rates;
}

std::vector<double> fit_linear(const std::vector<float>& rows, const std::vector<float>& targets) {
    // The slight ridge settles columns that are constant, or sums of others.
    const std::size_t width = rows.size() / targets.size();
    NormalEquations equations(width + 1, 1e-3);
    std::vector<double> row(width + 1, 1);
    for (std::size_t index = 0; index < targets.size(); ++index) {
        std::copy_n(&rows[index * width], width, row.begin());
        equations.add(row, targets[index], 1);
    }
    return equations.solve();
}

}  // namespace pdlb::train
