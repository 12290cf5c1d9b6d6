#include "runtime/device_workers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>
#include <map>
#include <ranges>
#include <system_error>

#include "pdlb/error.hpp"
#include "runtime/host_work.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace pdlb::runtime {
namespace {

/// With kernels this long, it pays to queue no transfer before they have ended.
constexpr double long_kernels_s = 3e-3;

/// True if the job is to wait for another try, and false if it has ended.
bool note_refusal(Work& work, const device::Attempt& attempt, std::size_t device) {
    if (attempt.end == device::Attempt::End::out_of_memory && !work.alone_on) {
        work.alone_on = device;
        return true;
    }
    if (attempt.end != device::Attempt::End::out_of_memory && attempt.end != device::Attempt::End::refused)
        return false;
    work.alone_on.reset();
    work.refusals[device] = attempt.error;
    return true;
}

/// Of a batch's jobs that are done, those to learn from. One that was slower than its equals has met a stall, and would
/// teach that they are all too long for a batch.
std::vector<const LocalJob*> quickest_of_each_kind(const LocalJobs& batch) {
    std::map<const predict::Forecast*, const LocalJob*> by_forecast;
    for (const auto& job : batch) {
        if (job->outcome.status != Status::done) continue;
        const LocalJob*& quickest = by_forecast[job->work->forecast.get()];
        if (quickest == nullptr || job->outcome.timing.total_s() < quickest->outcome.timing.total_s())
            quickest = job.get();
    }
    const auto jobs = std::views::values(by_forecast);
    return {jobs.begin(), jobs.end()};
}

}  // namespace

void Services::warn_once(const std::string& text) {
    std::unique_lock lock(warning_mutex);
    if (!given_warnings.insert(text).second) return;
    lock.unlock();
    warn(text);
}

DeviceWorkers::DeviceWorkers(device::FoundDevice found, std::size_t index, Services& services)
    : found_(std::move(found)), index_(index), services_(services), fusions_(services.dispatcher), builder_([this] {
          open_and_build();
      }) {}

void DeviceWorkers::open_and_build() {
    mark_executor_thread();
    const bool is_open = services_.dispatcher.wait_until_needed(index_) && open();
    {
        const std::lock_guard lock(opening_);
        has_tried_opening_ = true;
    }
    opened_.notify_all();
    if (is_open) follow_orders();
    parallel_builds_.reset();
}

void DeviceWorkers::follow_orders() {
    unsigned added_lanes = 0;
    while (const std::optional<BuilderOrder> order = services_.dispatcher.wait_for_order(index_)) {
        if (const auto* build = std::get_if<BuildOrder>(&*order)) {
            const auto program = build->program.lock();
            if (program && device_->needs_compiler(*program, build->is_analyzed)) parallel_builds_->review(1);
            if (program) device_->build(*program, build->is_analyzed);
            continue;
        }
        try {
            add_lane(++added_lanes);
        } catch (const Error& error) {
            services_.warn(
                fmt::format("{}: jobs must wait for one that has overrun: {}", found_.info.id, error.what()));
        }
    }
}

void DeviceWorkers::add_lane(unsigned extra) {
    const auto find_shared = [this](const BufferSpec& buffer, const device::Upload& upload) {
        return services_.store.find(index_, buffer, upload);
    };
    lanes_.add(std::make_unique<device::Lane>(*device_, find_shared, extra));
    add_thread();
}

bool DeviceWorkers::open() {
    try {
        if (found_.start_driver) found_.handle = found_.start_driver();
        if (found_.handle == nullptr)
            throw Error("it has changed or gone since the last run; run again to list it anew");
        Stopwatch watch;
        device_ = std::make_unique<device::Device>(found_, services_.home, services_.copy_pool, services_.tunings,
                                                   services_.staging_pages);
        services_.store.attach(index_, *device_);
        services_.dispatcher.note_open(index_);
        const double opening_s = watch.lap();
        // Before any lane can take its compile to the driver.
        parallel_builds_.emplace(services_.dispatcher, index_, *device_).review();
        may_have_run_jobs_ = true;
        for (unsigned lane = 0; lane < found_.info.lanes; ++lane) add_lane(0);
        PDLB_LOG(info, "device", "{} ({}) opened in {}; lanes: {}", found_.info.id, found_.info.name,
                 format_seconds(opening_s + watch.lap()), found_.info.lanes);
        if (found_.info.kind == DeviceKind::gpu) services_.machine_probe.note_gpu_opening(opening_s);
        return true;
    } catch (const std::exception& error) {
        lose(fmt::format("the device cannot be opened: {}", error.what()));
        return false;
    }
}

void DeviceWorkers::lose(const std::string& reason) {
    if (services_.dispatcher.lose(index_, reason)) services_.warn(fmt::format("{}: {}", found_.info.id, reason));
}

device::Device* DeviceWorkers::opened_device() {
    services_.dispatcher.need(index_);
    std::unique_lock lock(opening_);
    opened_.wait(lock, [&] { return has_tried_opening_; });
    return device_.get();
}

void DeviceWorkers::pin_lanes() {
    if (opened_device() != nullptr) lanes_.pin();
}

bool DeviceWorkers::end_tuning(bool may_leave_compile) {
    return may_have_run_jobs_ && device_->end_tuning(may_leave_compile);
}

void DeviceWorkers::join() {
    builder_.join();
    const std::lock_guard lock(threads_mutex_);
    for (std::thread& thread : threads_) thread.join();
}

/// Worker threads beyond the lanes are of use only to jobs that decode or encode, so each such job starts one more.
void DeviceWorkers::add_thread() {
    const std::lock_guard lock(threads_mutex_);
    const auto thread = unsigned(threads_.size());
    try {
        if (thread < services_.dispatcher.machine().worker_threads(index_))
            threads_.emplace_back([this, thread] { work(thread); });
    } catch (const std::system_error&) {
        if (threads_.empty()) throw;  // Otherwise the existing threads will do the work.
    }
}

void DeviceWorkers::work(unsigned thread) {
    mark_executor_thread();
    while (const std::optional<Batch> batch = services_.dispatcher.wait_for_batch(index_, thread)) run_batch(*batch);
}

void DeviceWorkers::announce(const Batch& batch, const LocalJob& job, JobStart::Phase phase) const {
    const auto& on_start = job.work->submission.on_start;
    if (!on_start) return;
    on_start({.device = index_,
              .lane = batch.thread,
              .phase = phase,
              .predicted_s = job.outcome.predicted[index_]->total_s(),
              .memory = job.work->profile->memory,
              .kernels = job.work->profile->kernels.size()});
}

/// On a GPU, timing slows each launch, makes it wait for other jobs' kernels, and takes a brief job a fifth of its
/// time. It shows little new for a known job.
/// Some are timed all the same, in case that has changed.
void DeviceWorkers::choose_timing(const LocalJob& job, device::Attempt& attempt) {
    constexpr std::size_t many_launches = 16;
    constexpr double brief_s = 5e-4;
    constexpr unsigned timed_one_in = 17;  // A prime, so as not to fall in step with jobs that take turns.
    const Estimate& estimate = *job.outcome.predicted[index_];
    if (found_.info.kind != DeviceKind::gpu || estimate.basis != Estimate::Basis::history) return;
    const bool is_launch_bound =
        job.work->profile->launches >= many_launches && estimate.kernel_s < 2 * estimate.launch_s;
    const bool is_among_others = running_batches_ > 1 && !job.work->submission.wants_kernel_times;
    const bool is_brief = job.work->submission.is_timed_by_owner && estimate.total_s() < brief_s;
    if ((!is_launch_bound && !is_among_others && !is_brief) || ++known_jobs_ % timed_one_in == 0) return;
    attempt.timing.untimed = true;
    attempt.is_launch_bound = is_launch_bound;
}

/// Gives the attempt its program, built. `last` is the one that was built for the attempt before.
void DeviceWorkers::build(const Batch& batch, const LocalJob& job, device::Attempt& attempt,
                          const ProgramSource*& last) {
    const DeviceProgram& program = job.work->program_on(index_);
    const auto make_ready = [&](const ProgramSource& source) {
        attempt.program = &source;
        if (std::exchange(last, &source) == &source || device_->has_built(source, program.is_proven())) return;
        announce(batch, job, JobStart::Phase::building);
        PDLB_LOG(debug, "wait", "'{}' waits for {} to be built for {}", job.name, source.name, found_.info.id);
        device_->build(source, program.is_proven());
    };
    attempt.signatures = program.signatures;
    if (services_.guards != Guards::off && !job.work->job().is_in_bounds) attempt.guards = program.guards;
    attempt.requires_guards = services_.guards == Guards::required;
    attempt.variable_users = program.analysis->variable_users;
    if (job.work->job().tune) attempt.variants = program.variants;
    if (const ProgramSource& first = *program.source_for(job.work->job()); &first != program.source.get()) {
        make_ready(first);
        attempt.has_first_forms = device_->build(first, true);
        if (attempt.has_first_forms) return;
    }
    if (!program.analysis->has_variables) {
        make_ready(*program.source);
        if (program.is_proven() || !device_->may_have_variables(*program.source)) return;
    }
    attempt.instance = fresh_instance(*program.source);
    make_ready(*attempt.instance);
}

/// Builds what is not built, then runs the jobs within their share of memory.
void DeviceWorkers::execute(const Batch& batch, std::vector<device::Attempt>& attempts) {
    std::size_t memory = 0;
    const ProgramSource* built = nullptr;
    for (const auto& job : batch.jobs) {
        const Work& work = *job->work;
        attempts.push_back({&work.job(), work.profile.get()});
        if (batch.jobs.size() == 1) choose_timing(*job, attempts.back());
        attempts.back().has_long_kernels = job->outcome.predicted[index_]->kernel_s > long_kernels_s;
        attempts.back().timeout_s = work.submission.stopped_after_s;
        memory += work.alone_on ? found_.info.memory_bytes : work.profile->memory;
        if (work.program) build(batch, *job, attempts.back(), built);
    }
    if (attempts.size() > 1 && !found_.info.shares_host_memory) fusions_.equip(batch, *device_, attempts);
    services_.store.reserve(index_, memory, attempts);
    const double start_s = now_s();
    for (const CallbackRound round; const auto& job : batch.jobs) {
        job->outcome.start_s = start_s;
        announce(batch, *job, JobStart::Phase::running);
    }
    const auto is_on_device = [&](const BufferSpec& buffer) { return services_.store.holds(index_, buffer); };
    for (device::Attempt& attempt : attempts) decode_inputs(attempt, is_on_device);
    lanes_.run(attempts, batch.thread, [this, &batch](bool is_compiling) {
        const auto phase = is_compiling ? JobStart::Phase::compiling : JobStart::Phase::compiled;
        for (const auto& job : batch.jobs) announce(batch, *job, phase);
    });
    for (device::Attempt& attempt : attempts) {
        deliver_results(attempt);
        for (BufferIndex index = 0; index < attempt.published.size(); ++index) {
            const BufferSpec& buffer = attempt.job->buffers[index];
            if (buffer.publish) services_.store.publish(index_, buffer, std::move(attempt.published[index]));
        }
    }
    services_.store.release(index_, memory);
}

void DeviceWorkers::run_batch(const Batch& batch) {
    assert(batch.device == index_ && !batch.jobs.empty());
    const auto codes = [](const auto& job) { return job->work->profile->coding_s > 0; };
    if (std::ranges::any_of(batch.jobs, codes)) add_thread();
    const std::uint64_t ended_before = services_.batches_ended;
    ++services_.batches_started;
    std::vector<device::Attempt> attempts;
    attempts.reserve(batch.jobs.size());
    ++running_batches_;
    execute(batch, attempts);
    --running_batches_;
    const bool contended = services_.batches_started != ended_before + 1;
    ++services_.batches_ended;
    const double end_s = now_s();

    LocalJobs ended;
    LocalJobs refused;
    for (std::size_t position = 0; position < attempts.size(); ++position) {
        device::Attempt& attempt = attempts[position];
        LocalJob& job = *batch.jobs[position];
        Outcome& outcome = job.outcome;
        if (note_refusal(*job.work, attempt, index_)) {
            PDLB_LOG(debug, "schedule", "{} gives '{}' back: {}", found_.info.id, job.name, attempt.error);
            outcome.start_s = 0;
            announce(batch, job, JobStart::Phase::requeued);
            refused.push_back(batch.jobs[position]);
            continue;
        }
        for (const std::string& warning : attempt.warnings) services_.warn_once(warning);
        outcome.status = attempt.end == device::Attempt::End::done ? Status::done : Status::failed;
        outcome.error = std::move(attempt.error);
        outcome.device = index_;
        outcome.lane = batch.thread;
        outcome.end_s = end_s;
        outcome.timing = std::move(attempt.timing);
        outcome.timing.contended = contended;
        outcome.is_unguardable = attempt.end == device::Attempt::End::unguardable;
        outcome.device_lost = attempt.end == device::Attempt::End::device_lost;
        if (outcome.device_lost) {
            outcome.error = fmt::format("{} was lost while the job ran, as when a kernel writes out of bounds: {}",
                                        found_.info.id, outcome.error);
            lose("the device was lost, and takes no more jobs until the program starts again");
        }
        PDLB_LOG(debug, "schedule", "'{}' {} on {} after {}, in a batch of {}", job.name,
                 outcome.status == Status::done ? "is done"
                 : outcome.is_unguardable       ? "cannot be guarded"
                                                : "failed",
                 found_.info.id, format_seconds(end_s - outcome.start_s), attempts.size());
        ended.push_back(batch.jobs[position]);
    }
    bool estimates_moved = false;
    for (const LocalJob* job : quickest_of_each_kind(ended))
        estimates_moved = learn_from(*job->work, job->outcome.timing) || estimates_moved;
    services_.dispatcher.end_batch(batch, std::move(ended), refused, estimates_moved);
}

bool DeviceWorkers::learn_from(const Work& work, const Timing& timing) {
    // Only now is it known that the driver accepts what could not be analysed.
    const kernel::ProgramAnalysis* analysis = work.program ? work.program_on(index_).analysis.get() : nullptr;
    if (analysis != nullptr && !analysis->error.empty() && !services_.has_warned_of_analysis.test_and_set())
        services_.warn(fmt::format("{} runs on a coarser prediction: {}", work.job().program->name, analysis->error));
    return work.submission.feeds_history && !timing.untimed &&
           services_.predictor.observe(*work.forecast, index_, timing);
}

}  // namespace pdlb::runtime
