#include "report/prediction_error.hpp"

#include <array>

namespace pdlb::report {
namespace {

/// By basis, from `pdlb-train evaluate --test` on public kernels: the worst of the devices in docs/prediction.md.
constexpr std::array<PredictionError, 4> measured_errors{{{4.6, 55}, {2.2, 6.3}, {1.8, 3.8}, {1.3, 2.4}}};

}  // namespace

std::map<Estimate::Basis, PredictionError> prediction_errors(const RunReport& report) {
    std::map<Estimate::Basis, PredictionError> errors;
    for (const JobReport& job : report.jobs) {
        if (job.command) continue;
        for (const std::optional<Estimate>& estimate : job.outcome.predicted) {
            if (estimate) errors.try_emplace(estimate->basis, measured_errors.at(std::size_t(estimate->basis)));
        }
    }
    return errors;
}

}  // namespace pdlb::report
