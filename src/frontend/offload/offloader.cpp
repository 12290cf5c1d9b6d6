#include "frontend/offload/offloader.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "device/opencl/discovery.hpp"
#include "frontend/offload/nest_format.hpp"
#include "frontend/offload/program_symbols.hpp"
#include "frontend/offload/program_threads.hpp"
#include "job/profile.hpp"
#include "pdlb/error.hpp"
#include "support/clock.hpp"

namespace pdlb::offload {
namespace {

constexpr double least_launch_s = 3e-6;
/// Signal handlers, and `exit` in another thread, just wait for a call that is known to be shorter.
constexpr double least_paced_s = 0.1;
/// A process with less in its nests leaves no record.
constexpr double least_recorded_s = 0.02;

std::atomic<bool> is_forked = false;

/// Whether another thread might call `rand` while a driver's compiler seeds it.
bool shares_rand(const PooledCall& call) {
    return call.has_threads && ProgramSymbols::of(&call.data.nest).calls_rand;
}

bool uses_openmp(const pdlb_nest& nest) {
    return (nest.flags & PDLB_NEST_OPENMP) != 0;
}

/// The model takes a tile's loops for scalar work, up to ten times too slow, so the compiler's estimate bounds it.
double tiled_s(const pdlb_nest& nest, double estimate_ns, std::size_t launches) {
    const double cpu_launch_s = 1e-5 + 5e-6 * usable_cores();     // Each of the driver's threads is woken.
    const double speed = std::pow(double(usable_cores()), 0.75);  // The cores share the memory.
    return 1e-9 * estimate_ns * (nest.serial_part + nest.tiled_part / speed) + cpu_launch_s * double(launches);
}

/// Without the compiling that a driver may do at a kernel's first launch ever.
double settled_seconds(const Outcome& outcome) {
    constexpr double launch_gap_s = 2e-5;
    double steps_s = 0;
    for (const KernelTime& kernel : outcome.timing.kernels)
        steps_s += kernel.seconds + launch_gap_s * double(kernel.launches);
    const double all_s = outcome.end_s - outcome.start_s;
    // A split job's kernels overlap, and its `steps_s` includes the parts' transfers.
    if (outcome.timing.kernels.empty() || !outcome.parts.empty()) return all_s;
    return std::min(all_s, all_s - outcome.timing.steps_s + steps_s);
}

}  // namespace

thread_local Offloader::Call Offloader::timed_call_;

Offloader::Offloader(OffloadSettings settings)
    : settings_(std::move(settings)), log_(settings_.load), profile_(settings_) {}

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
    no_pool_ = "the program is ending";
    call_ended_.wait(lock, [&] { return running_calls_ == 0; });  // The drivers are about to be unloaded.
    try {
        if (executor_) {
            constexpr double unloading = 1.25;  // The drivers' own ending comes after this.
            Stopwatch watch;
            executor_.reset();
            profile_.note_opening(unloading * (opening_s_ + watch.lap()));
        }
        if ((opening_s_ > 0 || original_s_ > least_recorded_s) && may_write_files()) profile_.save();
        log_.close();
    } catch (const std::exception& error) {
        tell_user(error.what());
    }
}

runtime::ExecutorOptions Offloader::executor_options() const {
    return {.devices = settings_.devices,
            .memory_bytes = settings_.memory_bytes,
            .build_ahead = false,
            .guards = runtime::Guards::off,
            .tune = false,  // A program's exit must not wait for a compile.
            .warn = [](const std::string&) {}};
}

bool Offloader::open() {
    if (executor_ || !no_pool_.empty()) return executor_ != nullptr;
    exit_with_last_program_thread();
    Stopwatch watch;
    try {
        start_drivers([&] {
            runtime::ExecutorOptions options = executor_options();
            options.devices.clear();
            for (const device::FoundDevice& device :
                 device::select_devices(device::discover_devices(), settings_.devices)) {
                if (device.info.has_exact_floats) options.devices.push_back(device.info.id);
            }
            if (options.devices.empty()) throw Error("no device has denormal floats and correctly rounded division");
            executor_ = std::make_unique<runtime::LocalExecutor>(options);
            if (settings_.wanted == Target::split) forced_ = options.devices;
        });
    } catch (const InputError& error) {
        tell_user(no_pool_ = fmt::format("PDLB_CONFIG: {}", error.what()));
        return false;
    } catch (const Error& error) {
        no_pool_ = error.what();
        return false;
    }
    // Handlers run last first, and the drivers have just added theirs.
    std::atexit(close_at_exit);
    profile_.note_devices(executor_->devices());
    log_.note_devices(executor_->devices());
    opening_s_ = watch.lap();
    return true;
}

const NestPrograms& Offloader::programs_of(const pdlb_nest& nest) {
    return programs_.try_emplace(nest.key, nest).first->second;
}

Prospects Offloader::prospects_of(const Call& call) {
    const std::string key = call.nest->key;
    return {*call.record,
            call.estimate_ns,
            profile_.original_rate(key, call.estimate_ns),
            profile_.targets_taken(key),
            profile_.calls_left(*call.record),
            executor_ ? 0 : profile_.opening_s(),
            original_s_,
            call.nest->cpu.kernel_count,
            uses_openmp(*call.nest) ? double(usable_cores()) : 1};
}

std::string Offloader::objection_to(const Call& call) const {
    if (!call.pooled->data.objection().empty()) return call.pooled->data.objection();
    if (!has_default_child_signal()) return "the program handles or ignores SIGCHLD, and drivers start processes";
    if (!executor_ && !has_room_for_drivers()) return "the limit on the process's memory leaves no room for drivers";
    if (!may_write_files() || !has_spare_descriptors()) return "the limits on files leave no room for drivers";
    if (shares_rand(*call.pooled) && !targets_run_.contains(call.record))
        return "another thread might call rand, which drivers seed when they build kernels";
    return "";
}

void Offloader::predict(const Call& call, double original_s) {
    NestData& data = call.pooled->data;
    NestRecord& record = *call.record;
    record.predicted = {};
    const auto most_launches = std::size_t(
        settings_.is_forced ? max_steps_in_job : std::min<double>(original_s / least_launch_s, max_steps_in_job));
    const std::size_t launches = count_launches(data, most_launches);
    if (launches >= most_launches) return;
    for (const Target target : pooled_targets) {
        if (target == Target::split && profile_.devices().size() < 2 && !settings_.memory_bytes) continue;
        // The host's OpenMP has the same cores, and no driver to open.
        if (target != Target::gpu && uses_openmp(data.nest) && !settings_.is_forced) continue;
        const double copying_s = call.pooled->choose_copies(target, profile_.devices(), 0);
        NestProgress progress;
        std::vector<runtime::Submission> jobs = jobs_for(target, data, programs_of(*call.nest), forced_, progress);
        const auto takes_it = [&](const DeviceInfo& device) { return device.matches(jobs.front().job.device); };
        if (jobs.empty() || std::ranges::none_of(profile_.devices(), takes_it)) continue;
        for (runtime::Submission& job : jobs) job.on_finish = nullptr;
        const std::vector<Outcome> plan =
            executor_ ? executor_->plan(std::move(jobs))
                      : runtime::LocalExecutor::plan_for(profile_.devices(), executor_options(), std::move(jobs));
        const bool is_shared = std::ranges::any_of(plan, [](const Outcome& each) { return !each.parts.empty(); });
        if (plan.back().status != Status::planned || (target == Target::split && !is_shared)) continue;
        const double seconds = std::min(
            plan.back().end_s, target == Target::cpu ? tiled_s(*call.nest, call.estimate_ns, launches) : HUGE_VAL);
        record.predicted.at(std::size_t(target)) =
            std::max((seconds + copying_s + data.scanning_s() + least_job_s) / call.estimate_ns,
                     target == Target::split ? least_split_rate(record, profile_.devices()) : 0);
    }
    record.is_predicted = true;
}

std::optional<Prospects> Offloader::prospects_worth_weighing(Call& call) {
    const auto [refusal, is_new] = refused_.try_emplace(call.nest->key);
    if (is_new && !has_exact_kernels(*call.nest))
        refusal->second = "the kernels of an earlier pdlb-cc may not be exact here; compile the program again";
    if (is_new && ProgramSymbols::of(call.nest).tests_exception_flags)
        refusal->second = "the program looks at floating-point exceptions, which a device does not raise";
    if (is_new && ProgramSymbols::of(call.nest).calls_strtok)
        refusal->second = "the program calls strtok, whose state drivers change; call strtok_r instead";
    call.run.reason = settings_.is_off ? "the pool is switched off" : !no_pool_.empty() ? no_pool_ : refusal->second;
    if (!call.run.reason.empty()) return std::nullopt;
    call.run.reason = "its own loops are quicker";
    Prospects prospects = prospects_of(call);
    if (!settings_.is_forced && !may_gain(prospects)) return std::nullopt;
    return prospects;
}

Target Offloader::choose(Call& call, Prospects prospects, const Preparation& prepare) {
    const bool is_forced = settings_.is_forced;
    if (!call.record->is_predicted || is_forced || profile_.devices().empty()) {
        if (!prepare()) return Target::original;
        if ((profile_.devices().empty() || is_forced) && !open()) {
            call.run.reason = no_pool_;
            return Target::original;
        }
        predict(call, prospects.original_s());
        prospects = prospects_of(call);
    }
    Target target = is_forced ? forced_target(*call.record, settings_.wanted) : best_target(prospects);
    if (target == Target::original && is_forced) call.run.reason = "no device can take it";
    if (target == Target::original || !prepare()) return Target::original;
    target = choose_pacing(call, prospects, target);
    if (target == Target::original) return target;
    call.run.reason = open() ? "" : no_pool_;
    return executor_ ? target : Target::original;
}

/// Returns the target to use, which is another if `target` cannot be paced as it should.
Target Offloader::choose_pacing(Call& call, Prospects prospects, Target target) const {
    // A driver builds again for another target, and for a launch's slices.
    if (shares_rand(*call.pooled)) return targets_run_.at(call.record);
    const double measured_s = call.record->measured.at(std::size_t(target)) * call.estimate_ns;
    const bool is_short = targets_run_.contains(call.record) && measured_s > 0 && measured_s < least_paced_s;
    if (!call.pooled->wants_pacing() || is_short || (target == Target::split && settings_.wanted == target))
        return target;
    NestProgress& progress = call.pooled->progress;
    progress.is_paced = true;
    progress.is_resumable = call.pooled->signals.has_handlers();
    progress.is_ending = &is_closed_;
    prospects.record.predicted.at(std::size_t(Target::split)) = 0;
    return settings_.is_forced ? forced_target(prospects.record, settings_.wanted) : best_target(prospects);
}

void Offloader::note_times(Call& call) {
    double seconds = call.copying_s + call.pooled->data.scanning_s() + least_job_s;
    double& rate = call.record->measured.at(std::size_t(call.run.target));
    for (const Outcome& outcome : call.pooled->outcomes)
        seconds += rate == 0 ? settled_seconds(outcome) : outcome.end_s - outcome.start_s;
    if (rate == 0) {
        rate = seconds / call.estimate_ns;  // Partly a guess, which the next call replaces.
    } else {
        call.record->note_rate(call.run.target, seconds / call.estimate_ns);
    }
    const double waited_s = call.pooled->waited_s;
    call.run.opening_s = waited_s + (targets_run_.empty() ? opening_s_ : 0);
    if (targets_run_.empty())
        opening_s_ += std::min(waited_s, std::max(opening_s_, least_recorded_s));  // More than that is a cold build.
    targets_run_[call.record] = call.run.target;
    call.run.place = call.nest->place;
    call.run.end_s = now_s();
    log_.add(std::move(call.run));
}

Offloader::State Offloader::run_on_pool(Call call, std::unique_lock<std::mutex>& lock) {
    PooledCall& pooled = *call.pooled;
    const NestPrograms& programs = programs_of(*call.nest);
    const double expected_s = call.record->predicted.at(std::size_t(call.run.target)) * call.estimate_ns;
    ++running_calls_;
    lock.unlock();

    State state = State::undone;
    try {
        Stopwatch watch;
        if (pooled.outcomes.empty()) {
            pooled.choose_copies(call.run.target, executor_->devices(), expected_s);
            pooled.data.copy_in();
        }
        std::vector<runtime::Submission> jobs =
            jobs_for(call.run.target, pooled.data, programs, forced_, pooled.progress);
        for (runtime::Submission& job : jobs) log_.follow(job);
        call.copying_s += watch.lap();
        state = pooled.run(*executor_, std::move(jobs));
        watch.lap();
        if (state == State::done) pooled.data.copy_out();
        call.copying_s += watch.lap();
    } catch (const std::exception& error) {
        state = pooled.give_up(error.what());
    }

    lock.lock();
    --running_calls_;
    call_ended_.notify_all();
    if (state == State::undone) {
        call.run.reason = refused_[call.nest->key] = pooled.failure;
        return leave_to_loops(std::move(call));
    }
    if (state == State::done) {
        note_times(call);
    } else {
        interrupted_[pooled.data.sizes] = std::move(call);
    }
    return state;
}

Offloader::State Offloader::leave_to_loops(Call call) {
    call.pooled.reset();
    call.run = {call.nest->place, Target::original, std::move(call.run.reason), now_s()};
    timed_call_ = std::move(call);
    return State::undone;
}

Offloader::State Offloader::begin(const pdlb_nest& nest, double estimate_ns, const long* sizes, void* const* addresses,
                                  const sigset_t& mask) {
    Call call{&nest, std::max(estimate_ns, 1.0), nullptr, {.start_s = now_s()}};
    std::unique_lock lock(mutex_);
    interrupted_.erase(sizes);
    call.record = &profile_.record_of(nest.key, call.estimate_ns);
    ++call.record->calls;
    const std::optional<Prospects> prospects = prospects_worth_weighing(call);
    if (!prospects) return leave_to_loops(std::move(call));

    std::optional<RandomStateKept> kept;
    call.run.target = choose(call, *prospects, [&] {
        if (call.pooled) return true;
        call.pooled = std::make_unique<PooledCall>(nest, sizes, addresses, mask);
        if (std::string objection = objection_to(call); !objection.empty()) {
            call.run.reason = std::move(objection);
            return false;
        }
        if (!call.pooled->has_threads) kept.emplace();
        raise_default_stack_size();
        return true;
    });
    return call.run.target == Target::original ? leave_to_loops(std::move(call)) : run_on_pool(std::move(call), lock);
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
    Call call = std::exchange(timed_call_, {});
    if (call.record == nullptr) return;  // A nest in a function that these loops call has taken its place.
    call.run.end_s = now_s();
    const double seconds = call.run.end_s - call.run.start_s;
    const std::lock_guard lock(mutex_);
    original_s_ += seconds;
    call.record->note_rate(Target::original, std::max(seconds, 1e-9) / call.estimate_ns);
    log_.add(std::move(call.run));
}

}  // namespace pdlb::offload
