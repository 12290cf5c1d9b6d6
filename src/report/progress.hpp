#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace pdlb::report {

/// A run, while it runs.
struct Progress {
    struct Device {
        std::string id;
        double load = 0;  ///< The part of the last few seconds in which it had a job.
        std::vector<std::string> jobs;
    };

    std::size_t total = 0;
    std::size_t done = 0;  ///< With those that were resumed.
    std::size_t failed = 0;
    std::size_t skipped = 0;
    double elapsed_s = 0;
    std::optional<double> left_s;
    std::vector<Device> devices;
    std::vector<std::string> long_jobs;  ///< As `name_with_time` gives them, longest first.
};

/// "gemm-8 (0:09)".
std::string name_with_time(const std::string& name, double seconds);
/// "120 of 1000 jobs done, 2 failed; 0:12 so far, about 1:30 left; still running: gemm-8 (0:09)".
std::string format_progress(const Progress& progress);
/// "  cpu0  12%  gpu0  97% gemm-8": each device's load and jobs, for the end of a line.
std::string format_loads(const Progress& progress);
/// A line for the run and one for each device, with no endings, and none of more than `columns` letters.
std::vector<std::string> format_progress_panel(const Progress& progress, std::size_t columns, bool colored);

}  // namespace pdlb::report
