#include "frontend/offload/choice.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::offload {
namespace {

/// After the first run, which is for finding out, a device must promise this gain over loops that were never timed.
constexpr double untimed_margin = 1.5;
/// Loops that stream through memory take up to this many times their estimate. The very first run counts on that, since
/// no later one will build for a small gain.
constexpr double estimate_doubt = 3;
/// A split must promise this gain over one device: it opens more of them, and its data travels for each launch.
constexpr double split_margin = 1.25;
/// The fraction of its time so far that a program may spend on opening a pool, for calls that may not come.
constexpr double stake = 0.07;
constexpr double program_build_s = 1;
constexpr double kernel_build_s = 0.25;
/// The first run at a size builds for this many. A later one builds only for itself, so it is never the slower for it.
constexpr double runs_to_repay = 10;

/// Seconds from now to the program's end, beyond those of the original loops.
double extra_s(const Prospects& prospects, Target target, double call_s, double original_s) {
    const NestRecord& record = prospects.record;
    const bool is_first_run = prospects.is_first_run();
    const double cold_build_s = program_build_s + kernel_build_s * prospects.kernels;
    const double calls = std::max(prospects.calls_left, is_first_run ? record.calls / 2 : 1);
    const double building_s =
        prospects.is_built.at(std::size_t(target)) ? 0 : cold_build_s / (is_first_run ? runs_to_repay : 1);
    const bool is_unknown = is_first_run && !prospects.timed_rate && prospects.original_threads == 1 &&
                            prospects.is_built == std::array<bool, 4>{};
    const double gain_s = (original_s - call_s) * calls * (is_unknown ? estimate_doubt : 1);
    return std::max(0.0, prospects.opening_s + building_s - stake * prospects.spent_s) - gain_s;
}

/// Infinite if the target is unavailable.
double rate_of(const NestRecord& record, Target target) {
    const double predicted = record.predicted.at(std::size_t(target));
    const double measured = record.measured.at(std::size_t(target));
    return predicted == 0 ? HUGE_VAL
           : measured > 0 ? measured
                          : predicted * (target == Target::split ? split_margin : 1);
}

}  // namespace

bool may_gain(const Prospects& prospects) {
    return std::ranges::any_of(pooled_targets, [&](Target target) {
        return extra_s(prospects, target, least_job_s, prospects.original_s()) < 0;
    });
}

Target best_target(const Prospects& prospects) {
    const double original_s =
        prospects.original_s() / (prospects.timed_rate || prospects.is_first_run() ? 1 : untimed_margin);
    const auto extra_of = [&](Target target) {
        return extra_s(prospects, target, prospects.estimate_ns * rate_of(prospects.record, target), original_s);
    };
    const Target best = std::ranges::min(pooled_targets, {}, extra_of);
    return extra_of(best) < 0 ? best : Target::original;
}

double least_split_rate(const NestRecord& record, std::span<const DeviceInfo> devices) {
    double speed = 0;
    for (const DeviceInfo& device : devices) {
        const double rate =
            record.predicted.at(std::size_t(device.kind == DeviceKind::cpu ? Target::cpu : Target::gpu));
        if (rate == 0) return 0;
        speed += 1 / rate;
    }
    return 1 / speed;
}

Target forced_target(const NestRecord& record, std::optional<Target> wanted) {
    const auto is_open = [&](Target target) { return rate_of(record, target) < HUGE_VAL; };
    if (wanted && is_open(*wanted)) return *wanted;
    if (wanted == Target::split && is_open(Target::gpu)) return Target::gpu;  // It has the same kernels.
    const Target best = std::ranges::min(pooled_targets, {}, [&](Target target) { return rate_of(record, target); });
    return is_open(best) ? best : Target::original;
}

}  // namespace pdlb::offload
