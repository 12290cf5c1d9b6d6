#include "predict/model.hpp"

#include <algorithm>
#include <cmath>

#include "predict/features.hpp"

namespace pdlb::predict {
namespace {

/// A linear model has no bounds of its own.
double bounded_exp(double exponent, double bound) {
    return std::exp(std::clamp(exponent, -bound, bound));
}

void add_terms(Costs& costs, const Terms& terms, std::span<const double> rates, double factor) {
    for (std::size_t index = 0; index < terms.size(); ++index) {
        costs[terms[index].cost] += factor * terms[index].amount * rates[index];
    }
}

}  // namespace

std::vector<double> term_seconds(const Terms& terms, std::span<const double> rates) {
    std::vector<double> seconds(terms.size());
    for (std::size_t index = 0; index < terms.size(); ++index) seconds[index] = terms[index].amount * rates[index];
    return seconds;
}

ModelledJob Model::predict(const JobWork& job, const Hardware& hardware) const {
    const DeviceModel& model = parts_[hardware.kind];
    const std::span<const double> rates = model.rates[Phase::kernels];
    ModelledJob result;
    double occupied_s = 0;
    for (const KernelWork& kernel : job.kernels) {
        const Terms terms = kernel_terms(kernel.launch, hardware);
        double factor = kernel.launches;
        if (kernel.analysed) {
            const auto features = launch_features(kernel.launch, hardware, term_seconds(terms, rates));
            factor *= bounded_exp(model.kernel.predict(features), 4);
        }
        const double before_s = phase_seconds(result.costs, Phase::kernels);
        add_terms(result.costs, terms, rates, factor);
        occupied_s += (phase_seconds(result.costs, Phase::kernels) - before_s) * hardware.occupancy(kernel.launch);
    }
    if (!job.kernels.empty()) result.share = std::min(1.0, occupied_s / phase_seconds(result.costs, Phase::kernels));

    add_terms(result.costs, gap_terms(job), model.rates[Phase::gaps], 1);
    const DeviceModel& path = parts_[hardware.shares_host_memory ? DeviceKind::cpu : DeviceKind::gpu];
    add_terms(result.costs, data_terms(job.data), path.rates[Phase::data], 1);
    return result;
}

double Model::paper_seconds(const JobWork& job, DeviceKind kind) const {
    return bounded_exp(parts_[kind].paper.predict(paper_features(job)), 14);
}

}  // namespace pdlb::predict
