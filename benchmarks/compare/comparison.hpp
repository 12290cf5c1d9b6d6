#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "compare/contender.hpp"
#include "job/device_info.hpp"

namespace pdlb::bench {

struct ComparisonOptions {
    std::string pool = "large";           ///< "large", "small", "tiny" or a job file.
    std::vector<std::string> contenders;  ///< Empty for all that this machine and build can run.
    unsigned repeats = 5;
    double slow_s = 6;  ///< A contender whose warm-up run takes longer is not run again.
    bool measures_floor = true;
    ExecutorSettings executor;
    std::vector<std::filesystem::path> outputs;  ///< What the caller will write, which no job may read.
};

struct Standing {
    std::string contender;
    std::string remark;
    std::vector<double> makespans_s;  ///< In the order in which they were run.
    Lap median;
};

struct Comparison {
    std::string pool;
    std::vector<DeviceInfo> devices;
    std::vector<Standing> standings;
    std::optional<Floor> floor;
};

/// Runs the contenders in turn, round after round, and checks every run's results. Progress goes to stderr.
Comparison compare(const ComparisonOptions& options);

}  // namespace pdlb::bench
