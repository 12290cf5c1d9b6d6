#include "kernel/analysis/launch_work.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/analysis/access_patterns.hpp"
#include "kernel/analysis/tally.hpp"

namespace pdlb::kernel {
namespace {

/// In the order of `WorkKind`. The shares hold operations until all are summed.
constexpr std::array<double LaunchWork::*, work_kind_names.size()> cost_fields{
    &LaunchWork::float_ops,     &LaunchWork::float_divisions, &LaunchWork::double_ops,
    &LaunchWork::int_ops,       &LaunchWork::int_divisions,   &LaunchWork::special_ops,
    &LaunchWork::branches,      &LaunchWork::barriers,        &LaunchWork::global_atomics,
    &LaunchWork::local_atomics, &LaunchWork::local_accesses,  &LaunchWork::private_accesses,
    &LaunchWork::vector_share};

constexpr std::array share_fields{&LaunchWork::divergent_share,    &LaunchWork::loop_share,
                                  &LaunchWork::barrier_loop_share, &LaunchWork::chained_share,
                                  &LaunchWork::vector_share,       &LaunchWork::guessed_share};

/// What a loop hands down to those inside it.
struct Surroundings {
    std::size_t depth = 0;  ///< How many loops enclose the code.
    bool divergent = false;
    bool guessed = false;
};

class WorkSum {
public:
    WorkSum(const TermTable& terms, const LaunchGrid& grid, TermEvaluator& evaluate, LaunchWork& work)
        : terms_(terms),
          evaluate_(evaluate),
          work_(work),
          axis_(grid.fastest_dimension()),
          last_lane_(std::min(grid.local[axis_], 32.0) - 1),
          item_(grid.middle_item()) {}

    void add(const LoopTally& loop, const Surroundings& around) {
        double operations = loop.passes;
        double divergent = around.divergent ? loop.passes : 0;
        bool has_barrier = false;
        for (const BlockTally& block : loop.blocks) {
            if (block.runs <= 0) continue;
            for (std::size_t cost = 0; cost < cost_fields.size(); ++cost) {
                work_.*cost_fields[cost] += block.runs * block.block->costs.counts[cost];
            }
            operations += block.runs * block.operations;
            if (around.divergent || differs_in_warp(block.block->weight)) divergent += block.runs * block.operations;
            has_barrier |= block.block->costs[WorkKind::barriers] > 0;
        }
        work_.operations += operations;
        work_.loop_iterations += loop.passes;
        work_.chained_ops += loop.passes * loop.loop->chained_ops;
        work_.divergent_share += divergent;
        if (around.depth > 0) work_.loop_share += operations;
        if (around.depth > 0 && has_barrier) work_.barrier_loop_share += operations;
        if (loop.loop->chained_ops > 0) work_.chained_share += operations;
        if (around.guessed) work_.guessed_share += operations;

        for (const LoopTally& inner : loop.loops) {
            if (inner.passes <= 0) continue;
            const bool diverges =
                around.divergent || differs_in_warp(inner.loop->weight) || differs_in_warp(inner.loop->passes);
            evaluate_.set_counter(around.depth, std::floor(inner.mean_length() / 2));
            add(inner, {around.depth + 1, diverges, around.guessed || inner.guessed});
        }
    }

private:
    /// Tries one warp in the middle of the range, so that a test of the range's edge is no divergence.
    bool differs_in_warp(TermId id) {
        if (last_lane_ < 1) return false;
        if ((terms_[id].data_variables & variable::local_id(axis_)) != 0) return true;
        if ((terms_[id].variables & variable::local_id(axis_)) == 0) return false;
        const auto at_lane = [&](double lane) {
            item_.local[axis_] = lane;
            evaluate_.set_item(item_);
            return std::max(evaluate_(id), 0.0);
        };
        const auto [least, most] = std::minmax({at_lane(0), at_lane(1), at_lane(last_lane_)});
        return least < most * 0.75;
    }

    const TermTable& terms_;
    TermEvaluator& evaluate_;
    LaunchWork& work_;
    std::size_t axis_;
    double last_lane_;
    WorkItem item_;
};

double local_bytes_of(const WorkModel& model, const Launch& launch) {
    auto bytes = double(model.local_bytes);
    for (const Argument& argument : launch.arguments) {
        if (const auto* local = std::get_if<LocalArgument>(&argument)) bytes += double(local->bytes);
    }
    return bytes;
}

}  // namespace

LaunchWork launch_work(const KernelAnalysis& kernel, const Launch& launch, bool is_restricted) {
    LaunchWork work;
    if (launch.global.count() == 0) return work;
    const WorkModel& model = is_restricted && kernel.restricted_work ? *kernel.restricted_work : kernel.work;
    const LaunchGrid grid(launch);
    TermEvaluator evaluate(model.terms, launch, grid);
    const KernelTally tally = tally_runs(model, grid, evaluate);

    work.work_items = grid.work_items();
    work.group_size = grid.group_size();
    work.local_bytes = local_bytes_of(model, launch);
    work.busiest_operations = tally.busiest_operations;
    work.active_fraction = tally.active_fraction;
    WorkSum(model.terms, grid, evaluate, work).add(tally.body, {});
    for (const auto share : share_fields) {
        work.*share = work.operations > 0 ? std::min(work.*share / work.operations, 1.0) : 0;
    }
    describe_accesses(tally.body, model.terms, grid, evaluate, work);
    return work;
}

}  // namespace pdlb::kernel
