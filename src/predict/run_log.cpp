#include "predict/run_log.hpp"

#include <algorithm>
#include <tuple>
#include <utility>

namespace pdlb::predict {
namespace {

/// A time that may have been stretched by `factor`, and then delayed by `delay_s`.
Bounds at_most(double seconds, double factor, double delay_s) {
    return {std::max(0.0, seconds - delay_s) / factor, seconds};
}

}  // namespace

ByPhase<Bounds> bounds_of(const Timing& timing) {
    const ByPhase<double> seconds = phase_seconds(timing);
    ByPhase<Bounds> bounds;
    if (timing.batched) {
        // A share of a batch shows only that a job was far longer than the tiny one that it was taken for.
        if (!timing.first_launch) bounds[Phase::kernels].low = at_most(timing.steps_s, 2, 2e-4).low;
        bounds[Phase::data].low = at_most(seconds[Phase::data], 2, 1e-3).low;
        return bounds;
    }
    for (const Phase phase : all_phases) bounds[phase] = {seconds[phase], seconds[phase]};
    if (timing.contended) {
        bounds[Phase::kernels] = at_most(seconds[Phase::kernels], 2, 1e-4);
        bounds[Phase::gaps].low = 0;
        bounds[Phase::data] = at_most(seconds[Phase::data], 8, 2e-3);  // Alone, other threads help it to copy.
    }
    if (timing.first_launch) {
        bounds[Phase::gaps].low = 0;
        bounds[Phase::data].low = std::max(0.0, bounds[Phase::data].low - 2e-3);
    }
    return bounds;
}

void RunLog::add(const MeasuredRun& run) {
    const bool repeated = std::size_t(std::ranges::count(runs_, run.job, &MeasuredRun::job)) >= max_repeats;
    if (repeated || runs_.size() >= max_runs) {
        const auto oldest = repeated ? std::ranges::find(runs_, run.job, &MeasuredRun::job) : runs_.begin();
        if (std::size_t(runs_.end() - oldest) <= new_) --new_;
        runs_.erase(oldest);
    }
    runs_.push_back(run);
    ++new_;
}

bool RunLog::restate(std::uint64_t job, const Costs& modelled) {
    bool has_changed = false;
    for (MeasuredRun& run : runs_) {
        if (run.job == job && std::exchange(run.modelled, modelled).values != modelled.values) has_changed = true;
    }
    return has_changed;
}

std::vector<RunLog::Typical> RunLog::typical(Phase phase) const {
    // Each job's runs in a row: the exact ones first, and the quickest first among equals.
    std::vector<std::tuple<std::uint64_t, bool, double, const MeasuredRun*>> order;
    order.reserve(runs_.size());
    for (const MeasuredRun& run : runs_) {
        const Bounds& bounds = run.measured[phase];
        const double modelled_s = phase_seconds(run.modelled, phase);
        const double measured_s = bounds.high < Bounds{}.high ? bounds.high : bounds.low;
        if (modelled_s > 0 && measured_s > 0)
            order.emplace_back(run.job, !bounds.exact(), measured_s / modelled_s, &run);
    }
    std::ranges::sort(order);

    std::vector<Typical> result;
    for (std::size_t first = 0, end = 0; first < order.size(); first = end) {
        std::size_t exact = 0;
        for (; end < order.size() && get<0>(order[end]) == get<0>(order[first]); ++end) exact += !get<1>(order[end]);
        result.push_back({get<3>(order[first + (exact > 0 ? (exact - 1) / 2 : 0)]), end - first});
    }
    return result;
}

std::vector<MeasuredRun> RunLog::take_new() {
    return {runs_.end() - std::ptrdiff_t(std::exchange(new_, 0)), runs_.end()};
}

}  // namespace pdlb::predict
