// The part of Offloader that decides which calls leave their arrays on the GPU, and counts what that costs.

#include <algorithm>

#include "frontend/offload/offloader.hpp"
#include "frontend/offload/program_symbols.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"

namespace pdlb::offload {

bool Offloader::is_holder() const {
    return !held_.is_empty() && holding_.thread == std::this_thread::get_id();
}

bool Offloader::holds_arrays() {
    const std::lock_guard lock(mutex_);
    return is_holder();
}

bool Offloader::stands_in_way(MemoryMap::Memory memory, bool is_write) {
    const std::lock_guard lock(mutex_);
    return is_holder() && held_.stands_in_way(memory, is_write);
}

void Offloader::give_to_host(MemoryMap::Memory memory, bool is_write) {
    const std::lock_guard lock(mutex_);
    Stopwatch watch;
    if (is_holder()) held_.give_to_host(memory, is_write);
    charge_leader(watch.lap());
}

void Offloader::release() {
    const std::lock_guard lock(mutex_);
    release_held();
}

void Offloader::release_held() {
    if (!is_holder()) return;
    Stopwatch watch;
    held_.release();
    charge_leader(watch.lap());
    holding_ = {};
}

std::shared_ptr<runtime::Executor> Offloader::replacement_for_worker(int failures) {
    holding_.leader = nullptr;  // A replay says nothing of its nest.
    constexpr int most_workers = 3;
    return failures <= most_workers ? pools_.replace_worker() : nullptr;
}

bool Offloader::can_hold(const Call& call) {
    const ProgramSymbols& symbols = ProgramSymbols::of(call.nest);
    if (symbols.may_run_unseen_code || symbols.receives_asynchronously || has_gpu_in_host_memory(profile_.devices()))
        return false;
    if (!held_.is_empty() && !is_holder()) return false;
    std::optional<AwaitedFollower>& awaited = sizes_[call.record].awaited;
    if (awaited && now_s() > awaited->refreshed_s + between_refreshes_s) {
        profile_.refresh(awaited->nest);
        awaited->refreshed_s = now_s();
        if (profile_.targets_built(awaited->nest)[Target::gpu] || now_s() > awaited->until_s) awaited.reset();
    }
    return !awaited;
}

/// For a call that comes while arrays are held, and has passed its checks.
bool Offloader::follows(Call& call, const Checks& check) {
    const Target target = holding_.target;
    if (!call.may_hold || !may_use(call, target) || !call.pooled->can_hold()) return false;
    if (settings_.is_forced) return true;
    SizeState& size = sizes_[call.record];
    if (size.calls_to_retime > 0) return false;
    if (!call.record->is_predicted && !std::exchange(size.is_guessed, true))
        call.record->predicted = guess_rates(sketch_call(call, prospects_of(call)));
    const Prospects prospects = prospects_of(call);
    call.alternative_s = alternative_s(prospects);
    if (best_choice(prospects).now == target && should_hold(prospects, target)) return false;
    const double following_s = size.held[target].calls > 0 ? size.held[target].least_s
                                                           : call.record->predicted.held[target] * call.estimate_ns;
    PDLB_LOG(debug, "worker",
             "{} would take {:.3g} s beside the held arrays, or else {:.3g} s after {:.3g} s to move them",
             call.nest->place, following_s, call.alternative_s, held_.moving_s());
    if (following_s == 0 || holding_.debt_s + following_s - call.alternative_s > held_.moving_s()) return false;
    if (profile_.targets_built(call.nest->key)[target]) return true;

    // Until its kernels are built, the others would only send their arrays back and forth. They then start afresh.
    if (!std::exchange(size.has_asked_to_follow, true)) prepare(call, prospects, check, true);
    constexpr double between_askings_s = 1;  // While another preparation of this nest is under way.
    holding_.leader = nullptr;
    for (NestRecord* member : holding_.members) {
        sizes_[member].awaited = {call.nest->key, size.has_asked_to_follow ? HUGE_VAL : now_s() + between_askings_s};
        sizes_[member].held[target] = {};
        member->held[target] = 0;
    }
    return false;
}

/// Places the call's arrays, or else releases all that are held.
void Offloader::hold_arrays(Call& call) {
    const Target target = call.run.target;
    PooledCall& pooled = *call.pooled;
    const bool can_recover = !is_in_worker(target) || can_start_orphans();
    if (call.wants_to_hold && can_recover && (held_.is_empty() || is_holder()) && pooled.can_hold() &&
        !pooled.progress.is_paced) {
        constexpr std::size_t memory_divisor = 3;  // A job's copies and a fetch need room too.
        const std::vector<DeviceInfo>& devices = call.executor->devices();
        HeldArrays::Place place{call.executor, selector_for(DeviceKind::gpu, devices), is_in_worker(target),
                                settings_.memory_bytes.value_or(SIZE_MAX) / memory_divisor};
        for (const DeviceInfo& device : devices) {
            if (device.matches(place.device))
                place.most_bytes = std::min<std::size_t>(place.most_bytes, device.memory_bytes / memory_divisor);
        }
        if (held_.is_empty() || holding_.target != target) holding_ = {std::this_thread::get_id(), target};
        if (pooled.data.hold(held_, place, pooled.has_threads)) return;
    }
    release_held();
}

void Offloader::charge_leader(double seconds) {
    if (holding_.leader == nullptr) return;
    HeldTime& time = sizes_[holding_.leader].held[holding_.target];
    time.seconds += seconds;
    holding_.leader->held[holding_.target] = time.rate();
}

void Offloader::note_held_time(Call& call, double seconds) {
    const Target target = call.run.target;
    HeldTime& time = sizes_[call.record].held[target];
    // The first calls send each array, and then again as its stretch grows, so only their kernels count.
    if (constexpr int starting_calls = 3; ++time.calls <= starting_calls) {
        const Outcome& outcome = call.pooled->outcomes.front();
        if (call.pooled->data.is_held())
            seconds = std::min(seconds, outcome.timing.steps_s - compiling_s(outcome) + least_job_s);
        time.seconds = time.estimate_ns = 0;
    }
    time.least_s = std::min(time.least_s, seconds);
    time.seconds += seconds;
    time.estimate_ns += call.estimate_ns;
    call.record->held[target] = time.rate();
    if (!call.pooled->data.is_held()) return;
    holding_.members.insert(call.record);
    // To send an array that then stays is no loss yet, and must not keep the next follower away.
    holding_.debt_s = call.is_follower ? std::max(0.0, holding_.debt_s + time.least_s - call.alternative_s) : 0;
    if (!call.is_follower && call.estimate_ns > holding_.leader_ns) {
        holding_.leader = call.record;
        holding_.leader_ns = call.estimate_ns;
    }
    if (holding_.leader != call.record && call.alternative_s > 0) charge_leader(seconds - call.alternative_s);
}

}  // namespace pdlb::offload
