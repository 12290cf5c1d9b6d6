#include "offload/offloader.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "base/clock.hpp"
#include "base/printable.hpp"
#include "job/profile.hpp"
#include "offload/program_state.hpp"
#include "opencl/discovery.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

constexpr double least_launch_s = 3e-6;
constexpr double copied_bytes_per_s = 2e9;
/// A process with less in its nests leaves no record.
constexpr double least_recorded_s = 0.02;

std::atomic<bool> is_forked = false;

void tell(const std::string& text) {
    std::fputs(printable("pdlb: " + text + "\n").c_str(), stderr);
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
    return outcome.timing.kernels.empty() ? all_s : std::min(all_s, all_s - outcome.timing.steps_s + steps_s);
}

}  // namespace

thread_local Offloader::Call Offloader::timed_call_;

Offloader::Offloader(OffloadSettings settings)
    : settings_(std::move(settings)), log_(settings_.load), ledger_(settings_) {}

Offloader* Offloader::instance() {
    static Offloader* const only = []() -> Offloader* {
        try {
            auto* made = new Offloader(OffloadSettings::from_environment());
            pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
            std::atexit([] {
                if (instance() != nullptr) instance()->close();
            });
            return made;
        } catch (const std::exception& error) {
            tell(fmt::format("{}. The program's own loops run instead", error.what()));
            return nullptr;
        }
    }();
    return is_forked ? nullptr : only;
}

void Offloader::close() {
    const std::lock_guard lock(mutex_);
    if (std::exchange(is_closed_, true)) return;
    no_pool_ = "the program is ending";
    try {
        if (engine_) {
            constexpr double unloading = 1.25;  // The drivers' own ending comes after this.
            Stopwatch watch;
            engine_.reset();
            ledger_.note_opening(unloading * (opening_s_ + watch.lap()));
        }
        if (opening_s_ > 0 || original_s_ > least_recorded_s) ledger_.save();
        log_.close();
    } catch (const std::exception& error) {
        tell(error.what());
    }
}

EngineOptions Offloader::engine_options() const {
    return {.devices = settings_.devices,
            .memory_bytes = settings_.memory_bytes,
            .build_ahead = false,
            .warn = [](const std::string&) {}};
}

bool Offloader::open() {
    if (engine_ || !no_pool_.empty()) return engine_ != nullptr;
    had_threads_ = __libc_single_threaded == 0;
    const SignalsBlocked blocked;
    Stopwatch watch;
    try {
        engine_ = std::make_shared<Engine>(engine_options());
    } catch (const InputError& error) {
        tell(no_pool_ = fmt::format("PDLB_CONFIG: {}", error.what()));
        return false;
    } catch (const Error& error) {
        no_pool_ = error.what();
        return false;
    }
    // Handlers run last first, and the drivers have just added theirs.
    std::atexit([] {
        if (instance() != nullptr) instance()->close();
    });
    ledger_.note_devices(engine_->devices());
    log_.note_devices(engine_->devices());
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
            ledger_.original_rate(key, call.estimate_ns),
            ledger_.ways_taken(key),
            ledger_.calls_left(*call.record),
            engine_ ? 0 : ledger_.opening_s(),
            original_s_,
            call.nest->cpu.kernel_count};
}

bool Offloader::prepare(Call& call, const long* sizes, void* const* addresses, std::optional<NestData>& data) {
    if (!data) data.emplace(*call.nest, sizes, addresses);
    if (!data->objection().empty()) call.run.reason = data->objection();
    return data->objection().empty();
}

void Offloader::predict(const Call& call, NestData& data, double original_s) {
    NestRecord& record = *call.record;
    record.predicted = {};
    const auto most_launches = std::size_t(
        settings_.is_forced ? max_steps_in_job : std::min<double>(original_s / least_launch_s, max_steps_in_job));
    const std::size_t launches = count_launches(data, most_launches);
    if (launches >= most_launches) return;
    const double copying_s = data.choose_copies(false) / copied_bytes_per_s;
    const SignalsBlocked blocked;
    for (const Way way : pooled_ways) {
        if (way == Way::split && ledger_.devices().size() < 2 && !settings_.memory_bytes) continue;
        std::atomic<bool> is_touched = false;
        std::vector<Submission> jobs = jobs_for(way, data, programs_of(*call.nest), is_touched);
        const auto takes_it = [&](const DeviceInfo& device) { return device.matches(jobs.front().job.device); };
        if (jobs.empty() || std::ranges::none_of(ledger_.devices(), takes_it)) continue;
        for (Submission& job : jobs) job.on_finish = nullptr;
        if (settings_.wanted == Way::split) force_splits(jobs, ledger_.devices());
        const std::vector<Outcome> plan = engine_
                                              ? engine_->plan(std::move(jobs))
                                              : Engine::plan_for(ledger_.devices(), engine_options(), std::move(jobs));
        const bool is_shared = std::ranges::any_of(plan, [](const Outcome& each) { return !each.parts.empty(); });
        if (plan.back().status != Status::planned || (way == Way::split && !is_shared)) continue;
        const double seconds =
            std::min(plan.back().end_s, way == Way::cpu ? tiled_s(*call.nest, call.estimate_ns, launches) : HUGE_VAL);
        record.predicted.at(std::size_t(way)) =
            std::max((seconds + copying_s + least_job_s) / call.estimate_ns,
                     way == Way::split ? least_split_rate(record, ledger_.devices()) : 0);
    }
    record.is_predicted = true;
}

std::optional<Prospects> Offloader::prospects_worth_weighing(Call& call) {
    call.run.reason = settings_.is_off                   ? "the pool is switched off"
                      : failed_.contains(call.nest->key) ? "it failed on a device"
                                                         : no_pool_;
    if (!call.run.reason.empty()) return std::nullopt;
    call.run.reason = "its own loops are quicker";
    Prospects prospects = prospects_of(call);
    if (!settings_.is_forced && !may_gain(prospects)) return std::nullopt;
    return prospects;
}

Way Offloader::choose(Call& call, Prospects prospects, const long* sizes, void* const* addresses,
                      std::optional<NestData>& data) {
    const bool is_forced = settings_.is_forced;
    if (!call.record->is_predicted || is_forced || ledger_.devices().empty()) {
        if (!prepare(call, sizes, addresses, data)) return Way::original;
        if ((ledger_.devices().empty() || is_forced) && !open()) {
            call.run.reason = no_pool_;
            return Way::original;
        }
        predict(call, *data, prospects.original_s());
        prospects = prospects_of(call);
    }
    const Way way = is_forced ? forced_way(*call.record, settings_.wanted) : best_way(prospects);
    if (way == Way::original && is_forced) call.run.reason = "no device can take it";
    if (way == Way::original || !prepare(call, sizes, addresses, data)) return Way::original;
    call.run.reason = open() ? "" : no_pool_;
    return engine_ ? way : Way::original;
}

bool Offloader::run_on_pool(Call& call, NestData& data, std::unique_lock<std::mutex>& lock) {
    const std::shared_ptr<Engine> engine = engine_;
    const NestPrograms& programs = programs_of(*call.nest);
    const bool is_first = !has_run_;
    has_run_ = true;
    data.choose_copies(had_threads_ || gettid() != getpid() || (call.nest->flags & PDLB_NEST_THREADS) != 0);
    lock.unlock();

    Stopwatch watch;
    std::atomic<bool> is_touched = false;
    data.copy_in();
    std::vector<Submission> jobs = jobs_for(call.run.way, data, programs, is_touched);
    if (settings_.wanted == Way::split) force_splits(jobs, engine->devices());
    for (Submission& job : jobs) log_.follow(job);
    double seconds = watch.lap();
    const double submitted_s = now_s();
    std::vector<Outcome> outcomes;
    for (const auto& ticket : engine->submit(std::move(jobs))) outcomes.push_back(wait_for(*ticket));
    const auto failure =
        std::ranges::find_if(outcomes, [](const Outcome& each) { return each.status != Status::done; });
    if (failure != outcomes.end() && is_touched) {
        tell(
            fmt::format("{}: {}\nThe nest's data is half changed, so the program stops. Run it with PDLB_OFFLOAD=never",
                        call.nest->place, failure->error));
        std::abort();
    }
    const bool is_done = failure == outcomes.end() && !outcomes.empty();
    watch.lap();
    if (is_done) data.copy_out();
    seconds += watch.lap() + least_job_s;

    lock.lock();
    if (!is_done) {
        call.run.reason = outcomes.empty() ? "no device can take it" : failure->error;
        failed_.insert(call.nest->key);
        return false;
    }
    double& rate = call.record->measured.at(std::size_t(call.run.way));
    for (const Outcome& outcome : outcomes)
        seconds += rate == 0 ? settled_seconds(outcome) : outcome.end_s - outcome.start_s;
    if (rate == 0) {
        rate = seconds / call.estimate_ns;  // Partly a guess, which the next call replaces.
    } else {
        call.record->note_rate(call.run.way, seconds / call.estimate_ns);
    }
    const double waited_s = outcomes.front().start_s - submitted_s;
    call.run.opening_s = waited_s + (is_first ? opening_s_ : 0);
    if (is_first)
        opening_s_ += std::min(waited_s, std::max(opening_s_, least_recorded_s));  // More than that is a cold build.
    return true;
}

bool Offloader::begin(const pdlb_nest& nest, double estimate_ns, const long* sizes, void* const* addresses) {
    Call call{&nest, std::max(estimate_ns, 1.0), nullptr, {.start_s = now_s()}};
    std::unique_lock lock(mutex_);
    call.record = &ledger_.record_of(nest.key, call.estimate_ns);
    ++call.record->calls;
    if (const std::optional<Prospects> prospects = prospects_worth_weighing(call)) {
        const RandomStateKept kept;
        std::optional<NestData> data;
        call.run.way = choose(call, *prospects, sizes, addresses, data);
        if (call.run.way != Way::original && run_on_pool(call, *data, lock)) {
            call.run.place = nest.place;
            call.run.end_s = now_s();
            log_.add(std::move(call.run));
            return true;
        }
    }
    call.run = {nest.place, Way::original, std::move(call.run.reason), now_s()};
    timed_call_ = std::move(call);
    return false;
}

void Offloader::end() {
    Call call = std::exchange(timed_call_, {});
    if (call.record == nullptr) return;  // A nest in a function that these loops call has taken its place.
    call.run.end_s = now_s();
    const double seconds = call.run.end_s - call.run.start_s;
    const std::lock_guard lock(mutex_);
    original_s_ += seconds;
    call.record->note_rate(Way::original, std::max(seconds, 1e-9) / call.estimate_ns);
    log_.add(std::move(call.run));
}

}  // namespace pdlb::core
