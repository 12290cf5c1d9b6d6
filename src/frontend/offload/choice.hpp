#pragma once

// Chooses the target for one call of a nest. It has no clock and no OpenCL.

#include <optional>
#include <span>

#include "frontend/offload/profile.hpp"

namespace pdlb::offload {

/// No job and its wait take less.
constexpr double least_job_s = 2e-4;
/// For an open pool to load a program from the cache.
constexpr double loading_s = 0.01;
/// To predict a nest at a new size, once its programs have been analysed.
constexpr double predicting_s = 0.03;

struct Prospects {
    NestRecord record;
    double estimate_ns = 0;
    std::optional<double> timed_rate;  ///< Of the original loops, at about this size.
    double calls_left = 1;             ///< This one included. It is more only if an earlier run has shown so.
    ByTarget<double> opening_s;        ///< Zero once its pool is open, and infinite if that cannot be used.
    ByTarget<double> building_s;       ///< Zero if its programs are cached.
    ByTarget<int> calls_run;           ///< By this process.
    double spent_s = 0;                ///< By this process, in nests' own loops.
    double waited_s = 0;               ///< By this process, for openings and builds.
    double original_threads = 1;
    bool may_hold = false;     ///< The call could leave its arrays on the GPU.
    double moving_s = 0;       ///< To fetch the arrays that are there, and to send them again.
    ByTarget<int> calls_held;  ///< By this process.

    double original_s() const { return estimate_ns * timed_rate.value_or(1e-9 / original_threads); }
};

struct Choice {
    Target now = Target::original;
    std::optional<Target> ahead;  ///< One in a worker, to be opened meanwhile for later calls.
};

/// What building a nest's kernels for the first time is taken to need.
double cold_build_s(int kernels, bool is_for_processor);
/// Whether a nest is called so often that its inputs should stay on the device.
bool repays_keeping(const NestRecord& record);
/// What the calls that are likely could gain together, on a device that took no time.
double most_gain_s(const Prospects& prospects);
/// Whether any prediction could make a device worth waiting for.
bool may_gain(const Prospects& prospects);
/// A call waits for an opening or a build only if the calls that are known to come repay it, or if the program has run
/// for so long that it will not notice.
Choice best_choice(const Prospects& prospects);
/// Whether a call on `target` should leave its arrays there.
bool should_hold(const Prospects& prospects, Target target);
/// What the call would take, with no wait, if no arrays stayed on the GPU.
double alternative_s(const Prospects& prospects);
/// So many calls in a row time the original loops again. The first may have to wake their threads.
constexpr int retimed_calls = 3;
/// Loops that lose are not timed, so a slow spell could rule them out for good. Whether to time them again now, at a
/// small part of the `pooled_s` that calls have taken since they last were, or else will take on `target`.
bool should_retime(const Prospects& prospects, Target target, std::optional<double> pooled_s);
/// Whether a prediction or a build in the background could help later calls or runs.
bool is_worth_preparing(const Prospects& prospects);
/// A target that is predicted to take longer is not worth a build in the background.
double slowest_worth_building_s(const Prospects& prospects);
/// That of all the devices at their predicted speeds together; zero if the nest does not fit one of them whole.
double least_split_rate(const Rates& predicted, std::span<const DeviceInfo> devices);
/// `wanted` if that is available, and the original loops only if nothing is. It is in a worker if it can be and
/// `prefers_worker`, and else in the program.
Target forced_target(const Prospects& prospects, std::optional<Target> wanted, bool prefers_worker);

}  // namespace pdlb::offload
