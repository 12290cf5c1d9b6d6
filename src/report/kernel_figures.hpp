#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "report/run_report.hpp"

namespace pdlb::report {

/// The time of launches whose speedup was measured, and what they would have taken as written.
struct TuningGain {
    double tuned_s = 0;
    double as_written_s = 0;

    /// None if no speedup was measured.
    std::optional<double> speedup() const { return tuned_s > 0 ? std::optional(as_written_s / tuned_s) : std::nullopt; }
};

/// The done jobs that ran one kernel on one device with the same changes.
struct KernelFigures {
    std::string kernel;
    std::size_t device = 0;
    std::vector<std::string> changes;
    std::size_t jobs = 0;
    std::size_t guarded_jobs = 0;
    double seconds = 0;
    TuningGain gain;
};

/// Those with the most seconds come first.
std::vector<KernelFigures> kernel_figures(const RunReport& report);

}  // namespace pdlb::report
