// The part of Offloader that decides which calls leave their arrays on the GPU, and counts what that costs.

#include <algorithm>

#include "frontend/offload/offloader.hpp"
#include "frontend/offload/program_symbols.hpp"
#include "support/clock.hpp"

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
    SizeState& size = sizes_[call.record];
    if (!size.unbuilt_follower.empty() && now_s() > size.follower_refreshed_s + between_refreshes_s) {
        profile_.refresh(size.unbuilt_follower);
        size.follower_refreshed_s = now_s();
        if (profile_.targets_built(size.unbuilt_follower)[Target::gpu]) size.unbuilt_follower.clear();
    }
    return size.unbuilt_follower.empty();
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
    if (best_choice(prospects).now == target && should_hold(prospects, target)) return false;
    call.alternative_s = alternative_s(prospects);
    const double following_s = size.held[target].calls > 0 ? size.held[target].latest_s
                                                           : call.record->predicted.held[target] * call.estimate_ns;
    if (following_s == 0 || holding_.debt_s + following_s - call.alternative_s > held_.moving_s()) return false;
    if (profile_.targets_built(call.nest->key)[target]) return true;

    // Until its kernels are built, the leader would only send its arrays back and forth.
    if (NestRecord* leader = std::exchange(holding_.leader, nullptr)) sizes_[leader].unbuilt_follower = call.nest->key;
    if (!std::exchange(size.has_asked_to_follow, true)) prepare(call, prospects, check, true);
    return false;
}

/// Places the call's arrays, or else releases all that are held.
void Offloader::hold_arrays(Call& call) {
    const Target target = call.run.target;
    PooledCall& pooled = *call.pooled;
    const bool can_recover = !is_in_worker(target) || can_start_orphans();
    if (call.wants_to_hold && can_recover && (held_.is_empty() || is_holder()) && pooled.can_hold() && !pooled.progress.is_paced) {
        constexpr std::size_t memory_divisor = 3;  // A job's copies and a fetch need room too.
        const std::vector<DeviceInfo>& devices = call.executor->devices();
        HeldArrays::Place place{call.executor, selector_for(DeviceKind::gpu, devices), is_in_worker(target),
                                settings_.memory_bytes.value_or(SIZE_MAX) / memory_divisor};
        for (const DeviceInfo& device : devices) {
            if (device.matches(place.device))
                place.most_bytes = std::min<std::size_t>(place.most_bytes, device.memory_bytes / memory_divisor);
        }
        holding_.thread = std::this_thread::get_id();
        holding_.target = target;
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
    // The first calls send each array, and then again as its stretch grows. Any that come later count in full.
    if (constexpr int starting_calls = 3; ++time.calls <= starting_calls) {
        seconds = std::max(seconds - call.pooled->outcomes.front().timing.upload_s, least_job_s);
        time.seconds = time.estimate_ns = 0;
    }
    time.latest_s = seconds;
    time.seconds += seconds;
    time.estimate_ns += call.estimate_ns;
    call.record->held[target] = time.rate();
    if (!held_.is_empty() && !is_holder()) return;
    if (call.is_follower) {
        holding_.debt_s = std::max(0.0, holding_.debt_s + seconds - call.alternative_s);
        charge_leader(seconds - call.alternative_s);
    } else {
        holding_ = {std::this_thread::get_id(), target, call.record};
    }
}

}  // namespace pdlb::offload
