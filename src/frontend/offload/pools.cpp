#include "frontend/offload/pools.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "device/opencl/discovery.hpp"
#include "frontend/offload/choice.hpp"
#include "frontend/offload/nest_jobs.hpp"
#include "frontend/offload/program_threads.hpp"
#include "pdlb/error.hpp"
#include "support/log.hpp"
#include "worker/service/address.hpp"

namespace pdlb::offload {
namespace {

/// A service whose worker is open answers well within this.
constexpr double longest_borrowing_s = 0.03;

}  // namespace

runtime::ExecutorOptions options_in_program(const OffloadSettings& settings) {
    return {.devices = settings.devices,
            .memory_bytes = settings.memory_bytes,
            .build_ahead = false,
            .guards = runtime::Guards::off,
            .tune = false,
            .warn = [](const std::string&) {}};
}

runtime::ExecutorOptions exact_devices_of(runtime::ExecutorOptions options) {
    for (const device::FoundDevice& device :
         device::select_devices(device::discover_devices(), std::exchange(options.devices, {}))) {
        if (device.info.has_exact_floats) options.devices.push_back(device.info.id);
    }
    if (options.devices.empty()) throw Error("no device has denormal floats and correctly rounded division");
    return options;
}

runtime::Submission loading_job(std::shared_ptr<const ProgramSource> program, std::string device) {
    return {.job = {.name = program->name, .program = std::move(program), .device = std::move(device)},
            .feeds_history = false};
}

int stream_for_logs() {
    return log_level <= LogLevel::info ? STDERR_FILENO : -1;
}

Pools::Pools(const OffloadSettings& settings, Profile& profile, LoadLog& log, std::function<void()> on_opening)
    : settings_(settings), profile_(profile), log_(log), on_opening_(std::move(on_opening)) {}

bool Pools::has_service() {
    // Its worker has all the devices, and all their memory.
    if (!has_service_) {
        has_service_ = settings_.devices.empty() && !settings_.memory_bytes &&
                       access(worker::service::resident_address().c_str(), F_OK) == 0;
    }
    return *has_service_;
}

double Pools::opening_s(Target target, const ProgramSource* program) {
    if (is_in_worker(target)) {
        check_worker();
        if (!worker_ && has_service()) return loading_s;
        if (!worker_ && !may_start_orphan_) return HUGE_VAL;
    } else if (!local_ && !refusal_.empty()) {
        return HUGE_VAL;
    }
    if (target == Target::split && local_) return 0;
    const auto& loads = pool_of(target).loads;
    if (const auto load = loads.find(program); load != loads.end() && load->second->has_ended()) return 0;
    const bool is_open = !is_in_worker(target) ? local_ != nullptr
                         : worker_ && has_service()
                             ? *phase_changes_ > 0 || now_s() < pool_of(target).started_s + longest_borrowing_s
                             : std::ranges::any_of(loads, [](const auto& each) { return each.second->has_ended(); });
    return is_open ? loading_s : profile_.opening_s(target);
}

void Pools::open_in_program() {
    pool_of(Target::cpu).started_s = now_s();
    try {
        start_drivers([&] {
            local_ = std::make_shared<runtime::LocalExecutor>(exact_devices_of(options_in_program(settings_)));
        });
        profile_.note_devices(local_->devices());
        log_.note_devices(local_->devices());
    } catch (const InputError& error) {
        tell_user(refusal_ = fmt::format("PDLB_CONFIG: {}", error.what()));
    } catch (const Error& error) {
        refusal_ = error.what();
    }
    on_opening_();
}

void Pools::start_worker() {
    pool_of(Target::worker_cpu) = {now_s()};
    has_worker_devices_ = false;
    phase_changes_ = std::make_shared<std::atomic<int>>(0);
    const Descriptor nowhere(::open("/dev/null", O_RDWR | O_CLOEXEC));
    try {
        worker_ = std::make_shared<worker::WorkerExecutor>(worker::WorkerOptions{
            .executor = {.devices = settings_.devices,
                         .memory_bytes = settings_.memory_bytes,
                         .warn = [](const std::string&) {}},
            .streams = {nowhere.get(), stream_for_logs() >= 0 ? stream_for_logs() : nowhere.get()},
            .source = has_service() ? worker::WorkerSource::service : worker::WorkerSource::orphan,
            .on_change = [changes = phase_changes_] { ++*changes; }});
        on_opening_();
    } catch (const std::runtime_error&) {
        has_service_ = may_start_orphan_ = false;
    }
}

/// Whether the worker has answered, or failed, by then.
bool Pools::await_phase(double seconds) const {
    for (const double end_s = now_s() + seconds; *phase_changes_ == 0 && now_s() < end_s;)
        std::this_thread::sleep_for(std::chrono::microseconds(100));
    return *phase_changes_ > 0;
}

void Pools::check_worker() {
    if (!worker_ || *phase_changes_ == 0) return;
    const worker::WorkerStatus status = worker_->status();
    if (status.phase != worker::WorkerStatus::Phase::open || status.has_given_up) {
        PDLB_LOG(info, "worker", "the program goes on without {}", has_service() ? "pdlb-service" : "a worker");
        if (!has_service()) may_start_orphan_ = false;
        has_service_ = false;
        worker_.reset();
        pool_of(Target::worker_cpu) = {};
    } else if (!std::exchange(has_worker_devices_, true)) {
        profile_.note_devices(worker_->devices());
        log_.note_devices(worker_->devices());
    }
}

bool Pools::has_lost(const runtime::Executor& executor) {
    check_worker();
    return &executor != worker_.get() && &executor != local_.get();
}

std::shared_ptr<runtime::Executor> Pools::open(Target target) {
    if (!is_in_worker(target)) {
        if (!local_ && refusal_.empty()) open_in_program();
        return local_;
    }
    if (!worker_) start_worker();
    const double patience_s = pool_of(target).started_s + longest_borrowing_s - now_s();
    if (!worker_ || !await_phase(has_service() && patience_s > 0 ? patience_s : HUGE_VAL)) return nullptr;
    check_worker();
    return worker_;
}

std::shared_ptr<runtime::Executor> Pools::replace_worker() {
    worker_.reset();
    has_service_ = false;
    may_start_orphan_ = can_start_orphans();
    return may_start_orphan_ ? open(Target::worker_gpu) : nullptr;
}

runtime::JobHandle Pools::load(Target target, const std::shared_ptr<const ProgramSource>& program, bool is_built) {
    if (is_in_worker(target) && !worker_) start_worker();
    runtime::Executor* executor = is_in_worker(target) ? static_cast<runtime::Executor*>(worker_.get()) : local_.get();
    if (executor == nullptr) return nullptr;
    Pool& pool = pool_of(target);
    runtime::JobHandle& load = pool.loads[program.get()];
    if (load) return load;
    const auto& devices = is_in_worker(target) && has_worker_devices_ ? worker_->devices() : profile_.devices();
    load = executor->submit({loading_job(program, selector_for(kind_of(target), devices))}).front();
    if (is_built && pool.loads.size() == 1) pool.timed_load = load;
    return load;
}

std::vector<Outcome> Pools::plan(std::vector<runtime::Submission> jobs) {
    if (local_) return local_->plan(std::move(jobs));
    return runtime::LocalExecutor::plan_for(profile_.devices(), options_in_program(settings_), std::move(jobs));
}

void Pools::note_opening(Target target, double closing_s) {
    const Pool& pool = pool_of(target);
    if (pool.timed_load && pool.timed_load->has_ended() && pool.timed_load->wait().status == Status::done)
        profile_.note_opening(target, pool.timed_load->wait().end_s - pool.started_s + closing_s);
}

// A load may be under way. The executor is never destroyed, since that would wait for the load, or kill the worker.
void Pools::close_worker() {
    if (!has_service()) note_opening(Target::worker_cpu, 0);
    if (has_service() && *phase_changes_ == 0) worker_->abort();  // The service's worker may be slow to open.
    worker_->dismiss();
    while (worker_->status().phase != worker::WorkerStatus::Phase::closed)
        std::this_thread::sleep_for(std::chrono::microseconds(50));
}

void Pools::close() {
    if (worker_) close_worker();
    if (!local_) return;
    // A GPU's driver takes about a third of its opening to unload, which comes after this.
    const double unloading_s = profile_.may_have(DeviceKind::gpu) ? profile_.opening_s(Target::worker_gpu) / 3 : 0;
    Stopwatch watch;
    local_.reset();
    note_opening(Target::cpu, watch.lap() + unloading_s);
}

}  // namespace pdlb::offload
