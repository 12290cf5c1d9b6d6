#include "predict/correction.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::predict {
namespace {

struct Miss {
    double amount = 0;  ///< The logarithm of the least factor that brings the prediction within the bounds.
    double weight = 0;  ///< 0 if the bounds are too wide to say anything.
};

Miss miss_of(const Bounds& bounds, double predicted_s) {
    constexpr double disturbed_weight = 0.3;
    const double nearest_s = std::clamp(predicted_s, bounds.low, bounds.high);
    if (nearest_s == predicted_s && bounds.high > 4 * bounds.low) return {};
    return {std::log(nearest_s / predicted_s), bounds.exact() ? 1 : disturbed_weight};
}

/// Fits one phase's factors by coordinate descent on a Huber loss. They are a common factor, which is drawn towards
/// 1, times one of each cost's own, which is drawn there harder.
class FactorFit {
public:
    FactorFit(Phase phase, std::vector<RunLog::Typical> runs, Costs& factors)
        : phase_(phase), runs_(std::move(runs)), factors_(factors) {}

    void solve() {
        constexpr int rounds = 10;
        for (int round = 0; round < rounds && !runs_.empty(); ++round) {
            improve(common_, 0.5, [&](const MeasuredRun&, double) { return 1.0; });
            for (const Cost cost : all_costs) {
                if (phase_of(cost) != phase_) continue;
                improve(own_[cost], 0.5, [&](const MeasuredRun& run, double predicted_s) {
                    return run.modelled[cost] * factors_[cost] / predicted_s;
                });
            }
        }
    }

private:
    template <class Slope>
    void improve(double& exponent, double stiffness, const Slope& slope_of) {
        constexpr double usual_miss = 0.3;
        double pull = -stiffness * exponent;
        double resistance = stiffness;
        for (const RunLog::Typical& typical : runs_) {
            const double predicted_s = phase_seconds(typical.run->modelled, phase_, factors_);
            const Miss miss = miss_of(typical.run->measured[phase_], predicted_s);
            const double weight = miss.weight * usual_miss / std::max(usual_miss, std::abs(miss.amount));
            const double slope = slope_of(*typical.run, predicted_s);
            pull += weight * slope * miss.amount;
            resistance += weight * slope * slope;
        }
        exponent += pull / resistance;
        for (const Cost cost : all_costs) {
            if (phase_of(cost) == phase_) factors_[cost] = std::exp(common_ + own_[cost]);
        }
    }

    Phase phase_;
    std::vector<RunLog::Typical> runs_;
    Costs& factors_;
    double common_ = 0;
    Costs own_;
};

}  // namespace

Costs fit_device_factors(const RunLog& probes, const RunLog& programs) {
    Costs factors = unit_factors;
    for (const Phase phase : all_phases) {
        std::vector<RunLog::Typical> runs = probes.typical(phase);
        std::ranges::copy(programs.typical(phase), std::back_inserter(runs));
        FactorFit(phase, std::move(runs), factors).solve();
    }
    return factors;
}

ProgramCorrection::ProgramCorrection(const RunLog& log, const Costs& device_factors) {
    for (const Phase phase : all_phases) {
        std::vector<Point> points;
        for (const auto& [run, repeats] : log.typical(phase)) {
            const double predicted_s = phase_seconds(run->modelled, phase, device_factors);
            const Miss miss = miss_of(run->measured[phase], predicted_s);
            if (miss.weight > 0) points.push_back({run->job, std::log(predicted_s), miss.amount, miss.weight, repeats});
        }
        std::ranges::copy_if(points, std::back_inserter(points_[phase]),
                             [&](const Point& point) { return !is_outlier(point, points); });
    }
}

/// A lone run that was much slower than two or more others of a like or larger size counts only once it is repeated.
/// Far smaller jobs cannot contradict it: their time is mostly fixed costs.
bool ProgramCorrection::is_outlier(const Point& point, const std::vector<Point>& points) {
    constexpr double much_slower = 1.1;
    constexpr double far_smaller = 3;
    if (point.repeats > 1) return false;
    std::size_t against = 0;
    for (const Point& other : points) {
        if (other.job == point.job || other.size < point.size - far_smaller) continue;
        if (other.miss > point.miss - much_slower) return false;
        against += other.repeats;
    }
    return against >= 2;
}

bool ProgramCorrection::empty() const {
    return std::ranges::all_of(points_.values, [](const std::vector<Point>& points) { return points.empty(); });
}

double ProgramCorrection::factor(Phase phase, std::uint64_t job, double seconds) const {
    if (points_[phase].empty() || seconds <= 0) return 1;
    // Inverse distance weighting. The model itself has a small weight, which matters only far from every run.
    constexpr double near = 0.5;
    constexpr double same_job = 100;
    double weights = phase == Phase::kernels ? 0.005 : 0.05;
    double misses = 0;
    const double size = std::log(seconds);
    for (const Point& point : points_[phase]) {
        const double distance = near + std::abs(point.size - size);
        const double weight = point.weight * (point.job == job ? same_job : 1) / (distance * distance);
        weights += weight;
        misses += weight * point.miss;
    }
    return std::exp(misses / weights);
}

}  // namespace pdlb::predict
