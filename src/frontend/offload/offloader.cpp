#include "frontend/offload/offloader.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "frontend/offload/nest_format.hpp"
#include "frontend/offload/preparation.hpp"
#include "frontend/offload/program_symbols.hpp"
#include "frontend/offload/program_threads.hpp"
#include "frontend/offload/unweighed_calls.hpp"
#include "support/clock.hpp"
#include "support/host_limits.hpp"
#include "support/log.hpp"

namespace pdlb::offload {
namespace {

/// Signal handlers, and `exit` in another thread, just wait for a call that is known to be shorter.
constexpr double least_paced_s = 0.1;
/// A process with less in its nests leaves no record.
constexpr double least_recorded_s = 0.02;
/// A nest that keeps its loops is weighed again after about so much time in them.
constexpr double between_weighings_s = 0.02;

std::atomic<bool> is_forked = false;

/// Whether another thread might call `rand` while a driver's compiler seeds it.
bool shares_rand(const PooledCall& call) {
    return call.has_threads && ProgramSymbols::of(&call.data.nest).calls_rand;
}

}  // namespace

thread_local Offloader::Call* Offloader::timed_call_ = nullptr;

Offloader::Offloader(OffloadSettings settings)
    : settings_(std::move(settings)),
      log_(settings_.load),
      profile_(settings_),
      pools_(settings_, profile_, log_, [this] {
          if (!std::exchange(has_opened_, true)) exit_with_last_program_thread();
          std::atexit(close_at_exit);  // Handlers run last first, and drivers may just have added theirs.
      }) {}

bool Offloader::can_serve(const pdlb_nest& nest) {
    if (is_forked) return false;
    static const bool has_fork_handler = pthread_atfork(nullptr, nullptr, [] { is_forked = true; }) == 0;
    return has_fork_handler && !ProgramSymbols::of(&nest).replaces_library_function;
}

Offloader* Offloader::instance() {
    if (is_forked) return nullptr;
    static Offloader* const only = []() -> Offloader* {
        try {
            auto* made = new Offloader(OffloadSettings::from_environment());
            std::atexit(close_at_exit);
            return made;
        } catch (const std::exception& error) {
            tell_user(fmt::format("{}. The program's own loops run instead", error.what()));
            return nullptr;
        }
    }();
    return only;
}

void Offloader::close_at_exit() {
    run_isolated([](const sigset_t& mask) {
        if (Offloader* offloader = instance()) ProgramSignals(mask).with_default_actions([&] { offloader->close(); });
    });
}

void Offloader::close() {
    std::unique_lock lock(mutex_);
    if (is_closed_.exchange(true)) return;
    call_ended_.wait(lock, [&] { return running_calls_ == 0; });  // The drivers are about to be unloaded.
    try {
        held_.release();  // Another thread's, which an exit handler may wait for.
        for (auto& [sizes, call] : interrupted_) call.executor.reset();
        pools_.close();
        if ((has_opened_ || original_s_ > least_recorded_s) && may_write_files()) profile_.save();
        if (has_default_child_signal()) start_deferred();
        log_.close();
    } catch (const std::exception& error) {
        tell_user(error.what());
    }
}

const NestPrograms& Offloader::programs_of(const pdlb_nest& nest) {
    return programs_.try_emplace(nest.key, nest).first->second;
}

/// False, with the reason in the call, if no call of its nest is to be moved.
bool Offloader::may_offload(Call& call) {
    const auto [refusal, is_new] = refused_.try_emplace(call.nest->key);
    if (is_new && !has_exact_kernels(*call.nest))
        refusal->second = "the kernels of an earlier pdlb-cc may not be exact here; compile the program again";
    if (is_new && ProgramSymbols::of(call.nest).tests_exception_flags)
        refusal->second = "the program looks at floating-point exceptions, which a device does not raise";
    call.run.reason = settings_.is_off ? "the pool is switched off"
                      : is_closed_     ? "the program is ending"
                                       : refusal->second;
    return call.run.reason.empty();
}

std::string Offloader::objection_to(const Call& call) const {
    if (!call.pooled->data.objection().empty()) return call.pooled->data.objection();
    if (!has_default_child_signal()) return "the program handles or ignores SIGCHLD, and drivers start processes";
    if (!pools_.is_open_in_program() && !has_room_for_drivers())
        return "the limit on the process's memory leaves no room for drivers";
    if (!may_write_files() || !has_spare_descriptors()) return "the limits on files leave no room for drivers";
    return "";
}

/// Why the drivers must stay out of the program's process, as far as that is known yet. A worker can take the call.
std::string Offloader::objection_in_program(const Call& call) const {
    if (ProgramSymbols::of(call.nest).calls_strtok)
        return "the program calls strtok, whose state drivers change; call strtok_r instead";
    const auto size = sizes_.find(call.record);
    const bool has_run = size != sizes_.end() && size->second.target_run && !is_in_worker(*size->second.target_run);
    if (call.pooled && shares_rand(*call.pooled) && !has_run)
        return "another thread might call rand, which drivers seed when they build kernels";
    return pools_.refusal();
}

bool Offloader::may_use(const Call& call, Target target) {
    if (target == Target::split && call.pooled && call.pooled->progress.is_paced) return false;
    // The host's OpenMP has the same cores, and no driver to open.
    const bool takes_cores = in_program(target) != Target::gpu;
    const bool has_device = target == Target::split || profile_.may_have(kind_of(target));
    if (!settings_.is_forced && (!has_device || (takes_cores && uses_openmp(*call.nest)))) return false;
    if (is_in_worker(target)) return true;
    // A driver builds again for another target.
    const bool is_other = call.pooled && shares_rand(*call.pooled) && sizes_[call.record].target_run != target;
    return !is_other && objection_in_program(call).empty();
}

Prospects Offloader::prospects_of(const Call& call) {
    const pdlb_nest& nest = *call.nest;
    Prospects prospects{.record = *call.record,
                        .estimate_ns = call.estimate_ns,
                        .timed_rate = profile_.original_rate(nest.key, call.estimate_ns),
                        .calls_left = profile_.calls_left(*call.record),
                        .spent_s = original_s_,
                        .waited_s = waited_s_,
                        .original_threads = uses_openmp(nest) ? double(usable_cores()) : 1,
                        .may_hold = call.may_hold,
                        .moving_s = is_holder() ? held_.moving_s() : 0};
    if (const auto size = sizes_.find(call.record); size != sizes_.end()) {
        prospects.calls_run = size->second.calls_run;
        for (const Target target : pooled_targets) prospects.calls_held[target] = size->second.held[target].calls;
    }
    const bool is_too_short = !has_opened_ && !settings_.is_forced && most_gain_s(prospects) < loading_s;
    const ByTarget<bool> is_built = profile_.targets_built(nest.key);
    const auto programs = programs_.find(nest.key);
    for (const Target target : pooled_targets) {
        const DeviceKind kind = kind_of(target);
        const ProgramSource* program = programs != programs_.end() ? programs->second.on(kind).get() : nullptr;
        prospects.opening_s[target] =
            !is_too_short && may_use(call, target) ? pools_.opening_s(target, program) : HUGE_VAL;
        if (!is_built[target]) {
            const bool is_for_processor = target == Target::split || has_processors(kind, profile_.devices());
            const double cold_s = cold_build_s(nest.cpu.kernel_count, is_for_processor);
            // If this call has waited already, that was for the analysis.
            prospects.building_s[target] = std::max(cold_s / 2, cold_s - (now_s() - call.run.start_s));
        } else if (!call.record->is_predicted) {
            prospects.building_s[target] = predicting_s;
        }
    }
    return prospects;
}

bool Offloader::can_keep_inputs(const pdlb_nest& nest) {
    return !ProgramSymbols::of(&nest).receives_asynchronously && kept_.is_available();
}

NestSketch Offloader::sketch_call(const Call& call, const Prospects& prospects) {
    return sketch_of({*call.pooled, programs_of(*call.nest), call.estimate_ns, prospects.original_s(), settings_,
                      profile_, can_keep_inputs(*call.nest)});
}

/// False if the devices are not known, and the pool of the `likely` target has not listed them.
bool Offloader::predict(Call& call, Target likely) {
    claim_.release();  // A preparation that is stopped might hold what this needs.
    if ((profile_.devices().empty() || settings_.is_forced) && !pools_.open(likely)) return false;
    if (is_in_worker(likely) && !settings_.is_forced)  // It opens and builds meanwhile.
        pools_.load(likely, programs_of(*call.nest).on(kind_of(likely)), false);
    call.record->predicted = predict_rates(sketch_call(call, prospects_of(call)), profile_.devices(),
                                           std::bind_front(&Pools::plan, &pools_));
    call.record->is_predicted = true;
    return true;
}

/// Decides on pacing, and opens the pool. False if the prospects have changed, and the choice must be made again.
bool Offloader::settle_on(Call& call, Target target) {
    const std::optional<Target> earlier = sizes_[call.record].target_run;
    const double measured_s = call.record->measured[target] * call.estimate_ns;
    call.wants_to_hold = call.is_follower || (call.may_hold && in_program(target) == Target::gpu &&
                                              (settings_.is_forced || should_hold(prospects_of(call), target)));
    // A call that holds is not paced, so other threads must be able to wait for it.
    const double held_rate = std::max(call.record->held[target], call.record->predicted.held[target]);
    const bool holds_briefly = call.wants_to_hold && !call.pooled->signals.has_handlers() &&
                               (held_rate > 0 ? held_rate : 1e-9) * call.estimate_ns < least_paced_s;
    const bool is_short = holds_briefly || (earlier == target && measured_s > 0 && measured_s < least_paced_s);
    // A driver builds again for a launch's slices.
    const bool must_stay_whole = (!is_in_worker(target) && shares_rand(*call.pooled)) || is_short ||
                                 (target == Target::split && settings_.wanted == target);
    NestProgress& progress = call.pooled->progress;
    progress.is_paced = call.pooled->wants_pacing() && !must_stay_whole;
    progress.is_resumable = progress.is_paced && call.pooled->signals.has_handlers();
    progress.is_ending = &is_closed_;
    if (progress.is_paced && target == Target::split) return false;
    if (!profile_.targets_built(call.nest->key)[target]) claim_.release();
    call.executor = pools_.open(target);
    return call.executor != nullptr;
}

Target Offloader::choose_forced(Call& call) {
    // Each round that fails has ruled out a pool or a target, or has found that the service's worker needs a wait.
    for (bool is_predicted = false;;) {
        const Prospects prospects = prospects_of(call);
        const bool prefers_worker =
            (settings_.wants_worker || pools_.has_service()) && settings_.wanted != Target::split;
        const Target likely =
            prefers_worker && prospects.opening_s[Target::worker_cpu] < HUGE_VAL ? Target::worker_cpu : Target::cpu;
        if (const std::string objection = objection_in_program(call); likely == Target::cpu && !objection.empty()) {
            call.run.reason = objection;
            return Target::original;
        }
        const Target target = forced_target(prospects, settings_.wanted, prefers_worker);
        // An earlier prediction may have left out a target that could not gain, or a split that other sizes allow.
        const bool is_settled =
            is_in_worker(target) && in_program(target) == settings_.wanted.value_or(in_program(target));
        if (!is_predicted && !is_settled) {
            is_predicted = predict(call, likely);
            continue;
        }
        if (target == Target::original) call.run.reason = "no device can take it";
        if (target == Target::original || settle_on(call, target)) return target;
    }
}

Target Offloader::choose(Call& call, const Checks& check) {
    // The checks must see all that is held, since the call's arguments were read beside it.
    if (is_holder() && !check()) return Target::original;
    call.is_follower = is_holder() && follows(call, check);
    if (call.is_follower && settle_on(call, holding_.target)) return holding_.target;
    call.is_follower = false;
    if (settings_.is_forced) return check() ? choose_forced(call) : Target::original;
    NestRecord& record = *call.record;
    SizeState& size = sizes_[&record];
    if (size.has_asked && now_s() > size.refreshed_s + between_refreshes_s) {
        profile_.refresh(call.nest->key);
        size.refreshed_s = now_s();
    }
    size.is_retiming = size.calls_to_retime > 0;
    if (size.is_retiming) {
        --size.calls_to_retime;
        call.run.reason = "its own loops are being timed";
        return Target::original;
    }
    for (;;) {
        const Prospects prospects = prospects_of(call);
        if (!record.is_predicted && !size.is_guessed && may_gain(prospects)) {
            if (!check()) return Target::original;
            record.predicted = guess_rates(sketch_call(call, prospects));
            size.is_guessed = true;
            continue;
        }
        const auto [target, ahead] = best_choice(prospects);
        if (target != Target::original && should_retime(prospects, target, size.pooled_s)) {
            size.pooled_s = 0;
            size.calls_to_retime = retimed_calls;
            return choose(call, check);
        }
        if ((target != Target::original || ahead) && !call.pooled) {
            if (!check()) return Target::original;
            continue;  // The checks may have ruled out some targets.
        }
        if (ahead) pools_.load(*ahead, programs_of(*call.nest).on(kind_of(*ahead)), true);
        if (target == Target::original) {
            if (ahead) call.run.reason = "a device is being opened";
            if (!size.has_asked && is_worth_preparing(prospects)) prepare(call, prospects, check);
            return target;
        }
        if (!record.is_predicted) {
            predict(call, target);
        } else if (settle_on(call, target)) {
            return target;
        }
    }
}

void Offloader::prepare(Call& call, const Prospects& prospects, const Checks& check, bool follows) {
    SizeState& size = sizes_[call.record];
    try {
        size.has_asked = true;
        if (!can_start_orphans() || !may_write_files()) return;
        const PreparationLock lock(profile_, call.nest->key);
        profile_.refresh(call.nest->key);
        size.has_asked = lock.is_held();  // Another process may be preparing it at another size.
        if (follows) size.has_asked_to_follow = lock.is_held();
        if (lock.is_held() && (!(follows || is_worth_preparing(prospects_of(call))) || !check())) return;
        call.run.reason = "its kernels are being prepared";
        if (!lock.is_held()) return;
        PreparationRequest request{call.nest->key,
                                   sketch_call(call, prospects),
                                   slowest_worth_building_s(prospects),
                                   call.pooled->wants_pacing(),
                                   call.may_hold,
                                   follows};
        if (!uses_openmp_) return lock.hand_over(request, settings_);
        claim_.hold(true);
        deferred_.insert_or_assign(call.nest->key, std::move(request));
    } catch (const std::runtime_error& error) {
        PDLB_LOG(info, "worker", "{} is not prepared: {}", call.nest->place, error.what());
    }
}

void Offloader::start_deferred() {
    claim_.release();
    for (const auto& [nest, request] : deferred_) {
        try {
            if (const PreparationLock lock(profile_, nest); lock.is_held()) lock.hand_over(request, settings_);
        } catch (const std::runtime_error& error) {
            PDLB_LOG(info, "worker", "a nest is not prepared: {}", error.what());
        }
    }
}

void Offloader::note_times(Call& call) {
    const Target target = call.run.target;
    double seconds = call.pooled_s;
    // The call that first sends the inputs is timed as if they had been there. Any more show that they do not stay.
    if (const double spared_s = call.pooled->data.spared_s(call.pooled->outcomes.front().timing.upload_s);
        spared_s > 0 && !call.wants_to_hold && !std::exchange(sizes_[call.record].has_sent_inputs, true))
        seconds -= spared_s;
    // The parts of a split have programs of their own, which are not loaded ahead.
    if (target == Target::split && sizes_[call.record].target_run != target) {
        seconds -= call.pooled->waited_s;
        call.run.opening_s += call.pooled->waited_s;
    }
    if (call.record->measured[target] == 0 && call.record->held[target] == 0) {
        for (const Outcome& outcome : call.pooled->outcomes) seconds -= compiling_s(outcome);
    }
    seconds = std::max(seconds, least_job_s);
    if (call.wants_to_hold) note_held_time(call, seconds);
    if (!call.pooled->data.is_held()) {
        if (double& rate = call.record->measured[target]; rate == 0) {
            rate = seconds / call.estimate_ns;  // Partly a guess, which the next call replaces.
        } else {
            call.record->note_rate(target, seconds / call.estimate_ns);
        }
        ++sizes_[call.record].calls_run[target];
    }
    sizes_[call.record].target_run = target;
    sizes_[call.record].pooled_s = sizes_[call.record].pooled_s.value_or(0) + seconds;
    call.run.place = call.nest->place;
    call.run.kept_bytes = call.pooled->data.kept_bytes();
    call.run.end_s = now_s();
    log_.add(std::move(call.run));
}

Offloader::State Offloader::run_on_pool(Call call, std::unique_lock<std::mutex>& lock) {
    PooledCall& pooled = *call.pooled;
    const Target target = call.run.target;
    const NestPrograms& programs = programs_of(*call.nest);
    const double expected_s = call.record->predicted.usual[target] * call.estimate_ns;
    const bool is_first = pooled.outcomes.empty();
    const runtime::JobHandle load =
        is_first && target != Target::split
            ? pools_.load(target, programs.on(kind_of(target)), profile_.targets_built(call.nest->key)[target])
            : nullptr;
    if (is_first && is_in_worker(target)) call.run.process = pools_.has_service() ? "service" : "worker";
    if (!call.wants_to_hold) release_held();
    if (is_first && in_program(target) == Target::gpu && !has_gpu_in_host_memory(profile_.devices())) {
        Stopwatch watch;
        hold_arrays(call);
        if (!pooled.data.is_held()) pooled.data.keep_inputs();
        call.pooled_s += watch.lap();
    }
    ++running_calls_;
    lock.unlock();

    State state = State::undone;
    double load_wait_s = 0;
    try {
        Stopwatch watch;
        const std::vector<DeviceInfo>& devices = call.executor->devices();
        if (is_first) {
            pooled.choose_copies(target, devices, expected_s);
            pooled.data.copy_in();
        }
        std::vector<runtime::Submission> jobs =
            jobs_for(target, pooled.data, programs, {devices, settings_.wanted == Target::split}, pooled.progress);
        for (runtime::Submission& job : jobs) log_.follow(job, devices);
        if (pooled.data.is_held()) held_.announce(jobs.front().job);
        call.pooled_s += watch.lap();
        if (load && !load->has_ended()) pooled.signals.with_default_actions([&] { load->wait(); });
        load_wait_s = watch.lap();
        state = pooled.run(*call.executor, std::move(jobs));
        if (state == State::done) pooled.data.copy_out();
        call.pooled_s += watch.lap();
    } catch (const std::exception& error) {
        state = pooled.give_up(error.what());
    }

    lock.lock();
    call.run.opening_s += load_wait_s;
    waited_s_ += load_wait_s;
    const bool is_lost = state == State::undone && pools_.has_lost(*call.executor);
    if (state != State::interrupted) call.executor.reset();
    --running_calls_;
    call_ended_.notify_all();
    if (state == State::undone) {
        call.run.reason = is_lost ? "its worker process has ended" : refused_[call.nest->key] = pooled.failure;
        return leave_to_loops(std::move(call));
    }
    if (state == State::done) {
        if (pooled.data.is_held()) held_.commit(pooled.data.uses(), call.pooled_s);
        note_times(call);
    } else {
        interrupted_[pooled.data.sizes] = std::move(call);
    }
    return state;
}

Offloader::State Offloader::leave_to_loops(Call call) {
    call.pooled.reset();
    call.executor.reset();
    release_held();
    call.run = {call.nest->place, Target::original, std::move(call.run.reason), now_s()};
    delete std::exchange(timed_call_, new Call(std::move(call)));
    return State::undone;
}

Offloader::State Offloader::begin(const pdlb_nest& nest, double estimate_ns, const long* sizes, void* const* addresses,
                                  const sigset_t& mask, bool may_hold) {
    Call call{&nest, std::max(estimate_ns, 1.0), nullptr, {.start_s = now_s()}};
    std::unique_lock lock(mutex_);
    interrupted_.erase(sizes);
    call.record = &profile_.record_of(nest.key, call.estimate_ns);
    const int unweighed = take_unweighed_calls(&nest, call.estimate_ns);
    call.record->calls += 1 + unweighed;
    original_s_ += unweighed * call.record->measured[Target::original] * call.estimate_ns;
    if (!may_offload(call)) return leave_to_loops(std::move(call));
    uses_openmp_ = uses_openmp_ || uses_openmp(nest);
    if (uses_openmp_) claim_.hold(false);

    call.may_hold = may_hold && can_hold(call);
    call.run.reason = "its own loops are quicker";
    std::optional<RandomStateKept> kept;
    Stopwatch choosing;
    call.run.target = choose(call, [&] {
        if (call.pooled) return true;
        Stopwatch checking;
        const bool keeps = repays_keeping(*call.record) && has_spare_descriptors() && can_keep_inputs(nest);
        call.pooled = std::make_unique<PooledCall>(nest, sizes, addresses, mask, keeps ? &kept_ : nullptr,
                                                   is_holder() ? &held_ : nullptr);
        if (std::string objection = objection_to(call); !objection.empty()) {
            call.run.reason = std::move(objection);
            return false;
        }
        if (!call.pooled->has_threads) kept.emplace();
        raise_default_stack_size();
        call.pooled_s = checking.lap();
        return true;
    });
    call.run.opening_s = choosing.lap() - call.pooled_s;
    waited_s_ += call.run.opening_s;
    if (call.run.target == Target::original) return leave_to_loops(std::move(call));
    call.run.reason.clear();
    return run_on_pool(std::move(call), lock);
}

Offloader::State Offloader::resume(const long* sizes) {
    std::unique_lock lock(mutex_);
    Call call = std::move(interrupted_.extract(sizes).mapped());
    if (is_closed_ && call.pooled->can_undo()) return leave_to_loops(std::move(call));
    call_ended_.wait(lock, [&] { return !is_closed_; });  // Another thread is ending the process.
    std::optional<RandomStateKept> kept;
    if (!call.pooled->has_threads) kept.emplace();
    return run_on_pool(std::move(call), lock);
}

void Offloader::end() {
    const std::unique_ptr<Call> timed(std::exchange(timed_call_, nullptr));
    if (!timed) return;  // A nest in a function that these loops call has taken its place.
    Call& call = *timed;
    call.run.end_s = now_s();
    const double seconds = std::max(call.run.end_s - call.run.start_s, 1e-9);
    const std::lock_guard lock(mutex_);
    original_s_ += seconds;
    if (uses_openmp(*call.nest)) {
        call.record->note_rate_of_threads(seconds / call.estimate_ns);
    } else {
        call.record->note_rate(Target::original, seconds / call.estimate_ns);
    }
    // No more pass than have been counted, since those that come last are never counted.
    const double unweighed = std::min(between_weighings_s / seconds, call.record->calls - 1);
    if (!settings_.is_forced && !sizes_[call.record].is_retiming && unweighed >= 1)
        allow_unweighed_calls(call.nest, call.estimate_ns, int(unweighed));
    log_.add(std::move(call.run));
}

}  // namespace pdlb::offload
