#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/run_report.hpp"

// Text for a terminal. Each result ends with a newline.

namespace pdlb::report {

/// Each device's share, the reported values, and what failed and why. For a dry run, each job's predictions and place.
std::string format_summary(const RunReport& report, bool colored = false);

/// How to run only the jobs that are not done, given this run's command, word by word. `how` leads up to the command,
/// as "give the same lines to" does.
std::string format_rerun(std::vector<std::string> command, std::string_view how = "");

/// All that is known of why a job went wrong.
std::string format_failure(const JobReport& job);

std::string format_device_list(const std::vector<DeviceInfo>& devices);

}  // namespace pdlb::report
