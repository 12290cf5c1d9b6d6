#pragma once

#include <array>
#include <string_view>
#include <vector>

#include "report/run_report.hpp"

namespace pdlb::report {

inline constexpr std::array<std::string_view, 4> phase_names{"upload", "steps", "download", "deliver"};

/// Where a job is drawn on its lane.
struct JobSpan {
    double start_s = 0;
    double length_s = 0;
    std::array<double, phase_names.size()> phases_s{};  ///< They follow each other from the start, within the length.
};

/// One for each job; empty for those with no times. The jobs of a batch start and end together, so they divide that
/// time among them, each by its share.
std::vector<JobSpan> lay_out_jobs(const RunReport& report);

}  // namespace pdlb::report
