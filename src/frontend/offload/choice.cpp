#include "frontend/offload/choice.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::offload {
namespace {

/// After the first run, a device must promise this gain over loops that were never timed.
constexpr double untimed_margin = 1.5;
/// Loops that stream through memory take up to this many times their estimate.
constexpr double estimate_doubt = 3;
/// A target that was never timed is taken to need this much more than was predicted.
constexpr double prediction_margin = 1.2;
/// A split must promise this gain over one device: it opens more of them, and its data travels for each launch.
constexpr double split_margin = 1.25;
/// The fraction of its time so far that a program may spend on waiting, for calls that may not come.
constexpr double stake = 0.03;
/// Starting a process in the background costs the program about a millisecond.
constexpr double least_prepared_s = 0.04;

/// A nest that has been called often is likely to be called as often again.
double likely_calls(const Prospects& prospects) {
    return std::max(prospects.calls_left, prospects.record.calls);
}

/// What is known of the calls that leave their arrays on the GPU, or of the others.
struct Evidence {
    const Rates& measured;
    const Rates& predicted;
    const ByTarget<int>& calls;
};

/// A target's first calls send its inputs, fault its pages in and try its variants. So one that has just been tried is
/// not judged by those yet, where a few more cost the program next to nothing.
bool is_on_trial(const Prospects& prospects, const Evidence& evidence, Target target) {
    constexpr int trial_calls = 6;
    const double trial_s = trial_calls * prospects.estimate_ns * evidence.measured[target];
    return evidence.calls[target] > 0 && evidence.calls[target] < trial_calls &&
           trial_s < stake / 2 * likely_calls(prospects) * prospects.original_s();
}

/// Of one call. Infinite if the target is unavailable.
double expected_s(const Prospects& prospects, const Evidence& evidence, Target target) {
    const auto& [measured, predicted, calls] = evidence;
    if (predicted[target] == 0 || prospects.opening_s[target] == HUGE_VAL) return HUGE_VAL;
    if (is_on_trial(prospects, evidence, target))
        return prospects.estimate_ns * std::min(measured[target], predicted[target]);
    if (measured[target] > 0) return prospects.estimate_ns * measured[target];
    // The same device, driven from the other process, is a better guide than the model.
    const Target twin = is_in_worker(target) ? in_program(target) : in_worker(target);
    if (measured[twin] > 0 && predicted[twin] > 0)
        return prospects.estimate_ns *
               std::max(measured[twin] + predicted[target] - predicted[twin], measured[twin] / 2);
    return prospects.estimate_ns * predicted[target] * prediction_margin * (target == Target::split ? split_margin : 1);
}

/// Arrays that stay on the GPU must still travel once, which for large ones can outweigh all that a few calls gain.
/// This is one call's share of that, until the process has paid it.
double first_transfer_s(const Prospects& prospects, const Evidence& evidence, Target target) {
    if (evidence.calls[target] > 0) return 0;
    const double rate = prospects.record.predicted.usual[target] - evidence.predicted[target];
    return prospects.estimate_ns * std::max(rate, 0.0) / likely_calls(prospects);
}

// Unless a call `is_awaited`, a wrong guess costs only a few calls. So its inputs are then taken to stay as they are,
// and the host to leave its arrays alone.

double travelling_s(const Prospects& prospects, Target target, bool is_awaited = false) {
    const NestRecord& record = prospects.record;
    const Rates& predicted = !is_awaited && repays_keeping(record) ? record.predicted.kept : record.predicted.usual;
    const Evidence evidence{record.measured, predicted, prospects.calls_run};
    return expected_s(prospects, evidence, target) + first_transfer_s(prospects, evidence, target);
}

double holding_s(const Prospects& prospects, Target target, bool is_awaited = false) {
    const NestRecord& record = prospects.record;
    const bool is_measured = record.held[Target::gpu] > 0 || record.held[Target::worker_gpu] > 0;
    if (!prospects.may_hold || !repays_keeping(record) || (is_awaited && !is_measured)) return HUGE_VAL;
    const Evidence evidence{record.held, record.predicted.held, prospects.calls_held};
    return expected_s(prospects, evidence, target) + first_transfer_s(prospects, evidence, target);
}

double call_s(const Prospects& prospects, Target target, bool is_awaited = false) {
    return std::min(travelling_s(prospects, target, is_awaited), holding_s(prospects, target, is_awaited));
}

double waiting_s(const Prospects& prospects, Target target) {
    return prospects.opening_s[target] + prospects.building_s[target];
}

/// Seconds from now to the program's end, beyond those of the original loops.
double extra_s(const Prospects& prospects, Target target, double gain_s) {
    const double spare_s = std::max(0.0, stake * prospects.spent_s - prospects.waited_s);
    return std::max(0.0, waiting_s(prospects, target) - spare_s) - gain_s * prospects.calls_left;
}

/// The target whose `cost` is least, if that is negative.
template <class Cost>
Target cheapest(const Cost& cost) {
    const Target best = std::ranges::min(pooled_targets, {}, cost);
    return cost(best) < 0 ? best : Target::original;
}

}  // namespace

// Both hold the analysis. A processor's driver also generates each kernel's code twice.
double cold_build_s(int kernels, bool is_for_processor) {
    return is_for_processor ? 1.2 + 0.3 * kernels : 0.7 + 0.05 * kernels;
}

bool repays_keeping(const NestRecord& record) {
    constexpr double fewest_calls = 4;
    return std::max(record.calls, record.earlier_calls) >= fewest_calls;
}

double most_gain_s(const Prospects& prospects) {
    return slowest_worth_building_s(prospects) * std::max(prospects.record.calls, prospects.record.earlier_calls);
}

bool may_gain(const Prospects& prospects) {
    return cheapest([&](Target target) { return extra_s(prospects, target, prospects.original_s() - least_job_s); }) !=
           Target::original;
}

Choice best_choice(const Prospects& prospects) {
    const bool is_doubted = !prospects.timed_rate && prospects.record.earlier_calls > 0;
    const double original_s = prospects.original_s() / (is_doubted ? untimed_margin : 1);
    const auto if_awaited = [&](Target target) {
        return extra_s(prospects, target,
                       original_s - call_s(prospects, target, waiting_s(prospects, target) > loading_s));
    };
    const auto if_opened_ahead = [&](Target target) {
        const double calls = likely_calls(prospects) - std::ceil(prospects.opening_s[target] / original_s);
        const bool can = is_in_worker(target) && prospects.record.is_predicted && prospects.opening_s[target] > 0 &&
                         prospects.building_s[target] == 0 && calls > 0;
        return can ? (call_s(prospects, target) - original_s) * calls : 0;
    };
    const Target awaited = cheapest(if_awaited);
    const Target ahead = cheapest(if_opened_ahead);
    if (ahead == Target::original || (awaited != Target::original && if_awaited(awaited) <= if_opened_ahead(ahead)))
        return {awaited};
    // A pool that is open and loses little serves better than a second one.
    const Target open = cheapest([&](Target each) { return waiting_s(prospects, each) == 0 ? if_awaited(each) : 0; });
    if (open != Target::original && call_s(prospects, open) <= call_s(prospects, ahead)) return {open};
    return {open, ahead};
}

bool should_hold(const Prospects& prospects, Target target) {
    return holding_s(prospects, target) < travelling_s(prospects, target);
}

double alternative_s(const Prospects& prospects) {
    double least_s = prospects.original_s();
    for (const Target target : pooled_targets) {
        if (waiting_s(prospects, target) == 0) least_s = std::min(least_s, travelling_s(prospects, target));
    }
    return least_s;
}

bool should_retime(const Prospects& prospects, Target target, std::optional<double> pooled_s) {
    const double all_s = waiting_s(prospects, target) + prospects.calls_left * call_s(prospects, target);
    return retimed_calls * (prospects.original_s() + prospects.moving_s) < stake / 2 * pooled_s.value_or(all_s);
}

double slowest_worth_building_s(const Prospects& prospects) {
    return prospects.original_s() * (prospects.timed_rate ? 1 : estimate_doubt);
}

bool is_worth_preparing(const Prospects& prospects) {
    const NestRecord& record = prospects.record;
    const double calls = std::max(record.calls, record.earlier_calls);
    if (calls * prospects.original_s() < least_prepared_s) return false;
    return std::ranges::any_of(pooled_targets, [&](Target target) {
        if (target == Target::split || (record.is_predicted && prospects.building_s[target] == 0)) return false;
        const double least_s = record.is_predicted ? call_s(prospects, target) : least_job_s;
        return (slowest_worth_building_s(prospects) - least_s) * calls > prospects.opening_s[target];
    });
}

double least_split_rate(const Rates& predicted, std::span<const DeviceInfo> devices) {
    double speed = 0;
    for (const DeviceInfo& device : devices) {
        const double rate = predicted[device.kind == DeviceKind::cpu ? Target::cpu : Target::gpu];
        if (rate == 0) return 0;
        speed += 1 / rate;
    }
    return 1 / speed;
}

Target forced_target(const Prospects& prospects, std::optional<Target> wanted, bool prefers_worker) {
    const auto is_open = [&](Target target) { return call_s(prospects, target) < HUGE_VAL; };
    const auto placed = [&](Target target) {
        return prefers_worker && is_open(in_worker(target)) ? in_worker(target) : target;
    };
    if (wanted && is_open(placed(*wanted))) return placed(*wanted);
    if (wanted == Target::split && is_open(placed(Target::gpu)))
        return placed(Target::gpu);  // It has the same kernels.
    const Target best = std::ranges::min({placed(Target::cpu), placed(Target::gpu), Target::split}, {},
                                         [&](Target target) { return call_s(prospects, target); });
    return is_open(best) ? best : Target::original;
}

}  // namespace pdlb::offload
