#pragma once

#include <map>

#include "report/run_report.hpp"

namespace pdlb::report {

/// The factors, either way, within which half and nine in ten of the predicted times were of the measured ones.
struct PredictionError {
    double median_factor = 1;
    double p90_factor = 1;
};

/// For each basis that the report's kernel jobs were predicted on. Nothing is measured of commands.
std::map<Estimate::Basis, PredictionError> prediction_errors(const RunReport& report);

}  // namespace pdlb::report
