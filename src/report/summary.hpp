#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "report/run_report.hpp"

// Text for a terminal. Each result ends with a newline.

namespace pdlb::core {

/// Each device's share, the reported values, and what failed and why. For a dry run, each job's predictions and place.
std::string format_summary(const RunReport& report);

/// All that is known of why a job went wrong.
std::string format_failure(const JobReport& job);

std::string format_device_list(const std::vector<DeviceInfo>& devices);

/// With a '?' for each control character but the newline and the tab, so that users' text cannot steer a terminal.
std::string printable(std::string_view text);

}  // namespace pdlb::core
