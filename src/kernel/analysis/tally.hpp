#pragma once

#include <vector>

#include "kernel/analysis/evaluator.hpp"
#include "kernel/analysis/work_model.hpp"

namespace pdlb::kernel {

struct BlockTally {
    const WorkBlock* block = nullptr;
    double operations = 0;  ///< In one run.
    double runs = 0;
};

/// How often a loop and its parts run, as means for each work-item.
struct LoopTally {
    const WorkLoop* loop = nullptr;
    Variables control = 0;  ///< What the flow inside it depends on.
    double entries = 0;
    double passes = 0;
    bool guessed = false;
    std::vector<BlockTally> blocks;
    std::vector<LoopTally> loops;

    double mean_length() const { return entries > 0 ? passes / entries : 0; }
};

struct KernelTally {
    LoopTally body;
    double busiest_operations = 0;
    double active_fraction = 1;
};

/// Follows the kernel's flow at sample work-items and, where it changes from pass to pass, at sample passes.
KernelTally tally_runs(const WorkModel& model, const LaunchGrid& grid, TermEvaluator& evaluate);

}  // namespace pdlb::kernel
