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

Costs data_costs(const JobData& data, const DeviceModel& path) {
    Costs costs;
    add_terms(costs, data_terms(data), path.rates[Phase::data], 1);
    return costs;
}

/// A source writes straight into pinned memory, so the slower of it and the link counts. Results first cross the link,
/// and are then delivered as a CPU's are.
Costs data_costs(const JobData& data, const Link& link, const DeviceModel& gpu, const DeviceModel& cpu) {
    JobData rest = data;
    rest.borrowed_in = rest.borrowed_out = rest.delivered = 0;
    Costs costs = data_costs(rest, gpu);
    costs[Cost::staging] += link.seconds(data.borrowed_in) + link.seconds(data.borrowed_out);
    costs[Cost::loading] = std::max(costs[Cost::loading], link.seconds(data.loaded)) + link.seconds(data.delivered) +
                           data_costs({.delivered = data.delivered}, cpu)[Cost::loading];
    return costs;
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
    const auto& [cpu, gpu] = parts_.values;
    const Costs data = hardware.link ? data_costs(job.data, *hardware.link, gpu, cpu)
                                     : data_costs(job.data, hardware.shares_host_memory ? cpu : gpu);
    for (const Cost cost : all_costs) result.costs[cost] += data[cost];
    return result;
}

double Model::paper_seconds(const JobWork& job, DeviceKind kind) const {
    return bounded_exp(parts_[kind].paper.predict(paper_features(job)), 14);
}

}  // namespace pdlb::predict
