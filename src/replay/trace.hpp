#pragma once

#include <filesystem>
#include <vector>

#include "schedule/task.hpp"

namespace pdlb::core {

/// Jobs with their times on each device of a machine.
struct Trace {
    Machine machine;
    std::vector<Task> tasks;
};

/// Reads a CSV file with the columns cpu_s and gpu_s, or the JSON report of a run. Throws InputError.
Trace read_trace(const std::filesystem::path& path);

/// Replaces the trace's GPUs with copies of its first, each `speeds[i]` times as fast.
Trace with_gpus(const Trace& trace, const std::vector<double>& speeds);

}  // namespace pdlb::core
