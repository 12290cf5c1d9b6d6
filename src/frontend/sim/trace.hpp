#pragma once

#include <filesystem>
#include <vector>

#include "schedule/task.hpp"

namespace pdlb::sim {

/// Jobs with their times on each device of a machine.
struct Trace {
    schedule::Machine machine;
    std::vector<schedule::Task> tasks;
};

/// Reads a CSV file with the columns cpu_s and gpu_s, or the JSON report of a run. Throws InputError.
Trace read_trace(const std::filesystem::path& path);

/// Replaces the trace's GPUs with copies of its first, each `speeds[i]` times as fast.
Trace with_gpus(const Trace& trace, const std::vector<double>& speeds);

}  // namespace pdlb::sim
