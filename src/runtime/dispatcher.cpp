#include "runtime/dispatcher.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <chrono>
#include <cmath>

#include "predict/costs.hpp"
#include "runtime/admission.hpp"
#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace pdlb::runtime {
namespace {

using Stage = LocalJob::Stage;

/// The interval between replans is at least this many times the duration of one.
constexpr double revision_spacing = 30;
constexpr std::chrono::milliseconds first_second_look{1};
constexpr std::chrono::milliseconds last_second_look{100};
constexpr std::chrono::milliseconds wait_for_first_jobs{20};
constexpr std::chrono::milliseconds between_overrun_checks{500};

void end_as(const std::shared_ptr<LocalJob>& job, Status status, std::string error, LocalJobs& ending) {
    assert(job->stage != Stage::ending);
    PDLB_LOG(debug, "schedule", "'{}' will not run: {}", job->name, error);
    job->stage = Stage::ending;
    job->outcome.status = status;
    job->outcome.error = std::move(error);
    ending.push_back(job);
}

std::optional<BuildOrder> take_first(std::deque<BuildOrder>& builds) {
    if (builds.empty()) return std::nullopt;
    BuildOrder order = std::move(builds.front());
    builds.pop_front();
    return order;
}

bool waits_for_turn(const LocalJob& job) {
    return job.stage == Stage::waiting || job.stage == Stage::queued;
}

/// As in "cpu0 4.5 ms (history), gpu0 ruled out (the reason)".
std::string describe_estimates(const LocalJob& job, const schedule::Machine& machine) {
    constexpr std::array bases{"coarse", "model", "calibrated", "history"};
    std::vector<std::string> parts;
    for (std::size_t device = 0; device < machine.devices.size(); ++device) {
        const std::string& id = machine.devices[device].id;
        const std::string& refusal = job.work->refusals[device];
        if (const std::optional<Estimate>& estimate = job.outcome.predicted[device]; estimate && refusal.empty()) {
            const auto is_cold = [&](const auto& on) { return on.first == device && !on.second->is_met; };
            parts.push_back(fmt::format("{} {} ({}{})", id, format_seconds(estimate->total_s()),
                                        bases.at(std::size_t(estimate->basis)),
                                        std::ranges::any_of(job.work->cold_on, is_cold) ? ", not compiled" : ""));
        } else {
            parts.push_back(fmt::format("{} ruled out ({})", id, refusal.empty() ? "not asked for" : refusal));
        }
    }
    return join(parts);
}

/// None unless all are done. A first launch may hold a compile, which the device's own clock leaves out.
std::optional<double> lane_seconds_of(const LocalJobs& ended) {
    double seconds = 0;
    for (const auto& job : ended) {
        if (job->outcome.status != Status::done) return std::nullopt;
        const Timing& timing = job->outcome.timing;
        const predict::ByPhase<double> phases = predict::phase_seconds(timing);
        seconds +=
            phases[predict::Phase::data] + (timing.first_launch ? phases[predict::Phase::kernels] : timing.steps_s);
    }
    return seconds;
}

}  // namespace

Dispatcher::Dispatcher(schedule::Machine machine, const ExecutorOptions& options, Estimator estimate)
    : JobTracker(options.max_unfinished),
      build_ahead_(options.build_ahead),
      adds_lanes_(options.adds_lanes),
      estimate_(std::move(estimate)),
      scheduler_(std::move(machine), options.policy, options.seed) {
    const schedule::Machine& host = scheduler_.machine();
    const bool opens_all = options.opens_gpus_at_once || !options.avoids_starts();
    for (const DeviceInfo& device : host.devices) {
        const std::size_t index = devices_.size();
        DeviceState& state = devices_.emplace_back();
        state.thread_wakers = std::vector<std::condition_variable>(host.worker_threads(index));
        if (device.kind != DeviceKind::gpu) continue;
        const auto opens_at_once = [&](const DeviceInfo& other) {
            return other.kind == DeviceKind::cpu && other.platform != device.platform;
        };
        state.is_needed = opens_all || std::ranges::none_of(host.devices, opens_at_once);
        has_unneeded_gpu_ = has_unneeded_gpu_ || !state.is_needed;
        scheduler_.note_opening(index,
                                now_s() + (state.is_needed ? host.gpu_opening_s() : host.gpu_opening_and_closing_s()));
    }
}

LocalJobs Dispatcher::submit(std::vector<Submission> submissions) {
    LocalJobs jobs;
    jobs.reserve(submissions.size());
    for (Submission& job : submissions) jobs.push_back(std::make_shared<LocalJob>(std::move(job)));
    const std::lock_guard lock(mutex_);
    LocalJobs none;  // A job that is being admitted ends only after that.
    track(jobs, none);
    arrivals_.insert(arrivals_.end(), jobs.begin(), jobs.end());
    arrived_.notify_one();
    return jobs;
}

void Dispatcher::make_ready(const LocalJobs& jobs, LocalJobs& ending) {
    LocalJobs admitted = jobs;
    std::erase_if(admitted, [](const auto& job) { return job->stage != Stage::waiting; });
    enqueue(admitted, ending);
}

bool Dispatcher::can_stop(const LocalJob& job) const {
    return !job.is_part && (job.stage == Stage::arriving ? !job.early_end : waits_for_turn(job));
}

void Dispatcher::end_early(const std::shared_ptr<LocalJob>& job, Status status, std::string error, LocalJobs& ending) {
    if (job->stage == Stage::arriving) {
        job->early_end = {status, std::move(error)};
        return;
    }
    scheduler_.withdraw(job->id);
    end_as(job, status, std::move(error), ending);
}

void Dispatcher::refresh_estimates() {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, job] : unfinished_) {
        if (waits_for_turn(*job)) job->estimate_s = job->outcome.pooled_s();
    }
}

void Dispatcher::close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    arrived_.notify_all();
    for (DeviceState& device : devices_) {
        device.builder_waker.notify_all();
        for (std::condition_variable& waker : device.thread_wakers) waker.notify_all();
    }
}

LocalJobs Dispatcher::wait_for_arrivals() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return is_closed_ || !arrivals_.empty(); });
    return std::exchange(arrivals_, {});
}

void Dispatcher::accept(const LocalJobs& prepared) {
    std::unique_lock lock(mutex_);
    LocalJobs ready;
    LocalJobs ending;
    for (const auto& job : prepared) {
        assert(job->stage == Stage::arriving);
        job->stage = Stage::waiting;
        if (job->early_end) {
            end_as(job, job->early_end->first, job->early_end->second, ending);
        } else if (!job->work->error.empty()) {
            end_as(job, Status::failed, job->work->error, ending);
        } else if (graph_.is_ready(job->id)) {
            ready.push_back(job);
        }
    }
    enqueue(ready, ending);
    conclude(lock, std::move(ending));
}

double Dispatcher::backlog_s() {
    const std::lock_guard lock(mutex_);
    return scheduler_.work_s();
}

bool Dispatcher::begin_split(const std::shared_ptr<LocalJob>& job) {
    std::unique_lock lock(mutex_);
    if (!job->early_end) {
        job->stage = Stage::running;
        return true;
    }
    lock.unlock();
    accept({job});
    return false;
}

void Dispatcher::end_split(const std::shared_ptr<LocalJob>& job) {
    std::unique_lock lock(mutex_);
    conclude(lock, {job});
}

/// Hands jobs to the scheduler. Those that no device is left for go to `ending`.
void Dispatcher::enqueue(const LocalJobs& jobs, LocalJobs& ending) {
    std::vector<schedule::Task> tasks;
    tasks.reserve(jobs.size());
    for (const auto& job : jobs) {
        Work& work = *job->work;
        if (work.partition) {
            job->stage = Stage::arriving;
            arrivals_.push_back(job);
            arrived_.notify_one();
            continue;
        }
        bool has_lost_a_device = false;
        for (std::size_t device = 0; device < devices_.size(); ++device) {
            if (devices_[device].loss.empty() || !job->outcome.predicted[device]) continue;
            work.refusals[device] = devices_[device].loss;
            if (work.alone_on == device) work.alone_on.reset();
            has_lost_a_device = true;
        }
        for (std::size_t device = 0; work.profile->shared > 0 && device < devices_.size(); ++device) {
            // Only now is it known where the jobs before it have left their results.
            if (job->outcome.predicted[device]) job->outcome.predicted[device] = estimate_(work, device);
        }
        schedule::Task task = task_for(*job, machine());
        if (task.runs_somewhere()) {
            job->stage = Stage::queued;
            if (has_unneeded_gpu_) note_work(task);
            tasks.push_back(std::move(task));
        } else {
            job->outcome.device_lost = has_lost_a_device;
            end_as(job, Status::failed, explain_refusals(work.refusals, machine().devices), ending);
        }
    }
    if (tasks.empty()) return;
    Stopwatch watch;
    scheduler_.add(std::move(tasks), now_s());
    if (jobs.size() > 1) next_revision_s_ = std::max(next_revision_s_, now_s() + revision_spacing * watch.lap());
    for (const auto& job : jobs) {
        if (job->stage != Stage::queued) continue;
        PDLB_LOG(debug, "schedule", "'{}' is queued for {}, with {} jobs queued in all; predicted alone: {}", job->name,
                 machine().devices[scheduler_.owner_of(job->id)].id, scheduler_.queued(),
                 describe_estimates(*job, machine()));
        if (build_ahead_) build_ahead(*job);
    }
}

void Dispatcher::build_ahead(const LocalJob& job) {
    if (!job.work->program) return;
    const std::size_t owner = scheduler_.owner_of(job.id);
    const DeviceProgram& program = job.work->program_on(owner);
    DeviceState& device = devices_[owner];
    const std::shared_ptr<const ProgramSource>& source = program.source_for(job.work->job());
    if (program.analysis->has_variables || !device.ordered.insert(source->digest).second) return;
    device.builds.push_back({source, program.is_proven()});
    device.builder_waker.notify_one();
}

bool Dispatcher::are_cancelled(const LocalJobs& jobs) {
    const std::lock_guard lock(mutex_);
    return std::ranges::all_of(jobs, [](const auto& job) { return job->early_end.has_value(); });
}

void Dispatcher::order_build(std::size_t device, BuildOrder order) {
    if (!build_ahead_) return;
    const std::lock_guard lock(mutex_);
    devices_[device].builds.push_back(std::move(order));
    devices_[device].builder_waker.notify_one();
}

/// The GPUs are needed once the CPUs alone would take longer than opening and closing them does.
void Dispatcher::note_work(const schedule::Task& task) {
    double least_s = HUGE_VAL;
    for (std::size_t device = 0; device < devices_.size(); ++device) {
        if (task.runs_on(device) && machine().devices[device].kind == DeviceKind::cpu)
            least_s = std::min(least_s, schedule::Load::of(*task.estimates[device], machine(), device).peak());
    }
    work_without_gpus_s_ = work_without_gpus_s_.value_or(0) + least_s;
    if (*work_without_gpus_s_ <= machine().gpu_opening_and_closing_s()) return;
    has_unneeded_gpu_ = false;
    for (std::size_t device = 0; device < devices_.size(); ++device) start_opening(device);
}

void Dispatcher::start_opening(std::size_t device) {
    if (std::exchange(devices_[device].is_needed, true)) return;
    scheduler_.note_opening(device, now_s() + machine().gpu_opening_s());
    devices_[device].builder_waker.notify_one();
}

void Dispatcher::need(std::size_t device) {
    const std::lock_guard lock(mutex_);
    start_opening(device);
}

bool Dispatcher::wait_until_needed(std::size_t device) {
    DeviceState& state = devices_[device];
    std::unique_lock lock(mutex_);
    const auto is_decided = [&] { return state.is_needed || is_closed_; };
    // It opens meanwhile if the first jobs are slow to come, and in the end if the pool lasts longer than was thought.
    const std::chrono::duration<double> longest_wait(machine().gpu_opening_and_closing_s());
    state.builder_waker.wait_for(lock, wait_for_first_jobs, is_decided);
    if (work_without_gpus_s_) state.builder_waker.wait_for(lock, longest_wait, is_decided);
    if (is_closed_ && !state.is_needed) return false;
    start_opening(device);
    return true;
}

void Dispatcher::note_compiled() {
    const std::lock_guard lock(mutex_);
    revise();
    wake();
}

void Dispatcher::note_open(std::size_t device) {
    const std::lock_guard lock(mutex_);
    scheduler_.note_open(device);
}

std::optional<BuilderOrder> Dispatcher::wait_for_order(std::size_t device) {
    DeviceState& state = devices_[device];
    std::unique_lock lock(mutex_);
    while (!is_closed_ && state.builds.empty()) {
        if (!adds_lanes_ || state.builder_is_dormant) {
            state.builder_waker.wait(lock);
        } else if (state.builder_waker.wait_for(lock, between_overrun_checks) == std::cv_status::timeout) {
            state.builder_is_dormant = unfinished_.empty();
            const std::size_t needed = scheduler_.set_aside_overrun(device, now_s());
            wake();
            if (needed <= state.added_lanes) continue;
            ++state.added_lanes;
            PDLB_LOG(info, "device", "{} gets another lane, since a job has overrun", machine().devices[device].id);
            return LaneOrder{};
        }
    }
    return is_closed_ ? std::nullopt : take_first(state.builds);
}

std::vector<BuildOrder> Dispatcher::next_builds(std::size_t device, std::size_t most) {
    const std::lock_guard lock(mutex_);
    const std::deque<BuildOrder>& builds = devices_[device].builds;
    return {builds.begin(), builds.begin() + std::ptrdiff_t(std::min(most, builds.size()))};
}

std::optional<BuildOrder> Dispatcher::take_build(std::size_t device) {
    const std::lock_guard lock(mutex_);
    return is_closed_ ? std::nullopt : take_first(devices_[device].builds);
}

std::optional<Batch> Dispatcher::wait_for_batch(std::size_t device, unsigned thread) {
    DeviceState& state = devices_[device];
    std::unique_lock lock(mutex_);
    for (auto pause = first_second_look; !is_closed_; pause = std::min(2 * pause, last_second_look)) {
        const double start_s = now_s();
        Batch batch{device, thread};
        for (const auto& [id, stolen] : scheduler_.take(device, thread, start_s)) {
            LocalJob& job = *batch.jobs.emplace_back(unfinished_.at(id));
            assert(job.stage == Stage::queued);
            job.stage = Stage::running;
            job.outcome.stolen = stolen;
            PDLB_LOG(debug, "schedule", "'{}' goes to {}, {}; predicted alone: {}", job.name,
                     machine().devices[device].id,
                     stolen ? "which steals it from another's queue" : "next in its queue",
                     describe_estimates(job, machine()));
        }
        if (!batch.jobs.empty()) {
            if (std::exchange(state.builder_is_dormant, false)) state.builder_waker.notify_one();
            wake();
            return batch;
        }
        state.idle_threads.push_back(thread);
        if (scheduler_.queued() > 0 && state.watcher.value_or(thread) == thread) {
            // A steal that does not pay now may pay later, if a job outlasts its estimate. One worker thread keeps
            // looking.
            if (pause == first_second_look)
                PDLB_LOG(debug, "wait",
                         "{} takes none of {} queued jobs: the policy leaves them, or no lane or memory is free",
                         machine().devices[device].id, scheduler_.queued());
            state.watcher = thread;
            state.thread_wakers[thread].wait_for(lock, pause);
            state.watcher.reset();
        } else {
            state.thread_wakers[thread].wait(lock);
        }
        std::erase(state.idle_threads, thread);
    }
    return std::nullopt;
}

/// One worker thread of each device; each that finds work wakes the next.
void Dispatcher::wake() {
    if (scheduler_.queued() == 0) return;
    for (DeviceState& device : devices_) {
        if (!device.idle_threads.empty()) device.thread_wakers[device.idle_threads.back()].notify_one();
    }
}

void Dispatcher::end_batch(const Batch& batch, LocalJobs ended, const LocalJobs& refused, bool estimates_moved) {
    const std::optional<double> lane_s = refused.empty() ? lane_seconds_of(ended) : std::nullopt;
    std::unique_lock lock(mutex_);
    scheduler_.finish(batch.device, batch.thread, lane_s);
    estimates_moved_ = estimates_moved_ || estimates_moved;
    if (estimates_moved_ && now_s() >= next_revision_s_) revise();
    enqueue(refused, ended);
    conclude(lock, std::move(ended));
}

void Dispatcher::revise() {
    Stopwatch watch;
    const auto update = [&](schedule::Task& task) {
        LocalJob& job = *unfinished_.at(task.id);
        for (const auto& [device, need] : job.work->cold_on) {
            const bool may_take =
                devices_[device].loss.empty() && job.work->refusals[device].empty() && !job.work->alone_on;
            if (need->is_met && may_take) task.estimates[device] = job.outcome.predicted[device];
        }
        for (std::size_t device = 0; device < devices_.size(); ++device) {
            if (!task.runs_on(device)) continue;
            task.estimates[device] = job.outcome.predicted[device] = estimate_(*job.work, device);
        }
    };
    PDLB_LOG(debug, "schedule", "measured times have changed the estimates of {} queued jobs", scheduler_.queued());
    scheduler_.revise(update, now_s());
    estimates_moved_ = false;
    next_revision_s_ = now_s() + revision_spacing * watch.lap();
}

bool Dispatcher::lose(std::size_t device, const std::string& reason) {
    std::unique_lock lock(mutex_);
    if (!devices_[device].loss.empty()) return false;
    devices_[device].loss = reason;
    LocalJobs stranded;
    for (const schedule::TaskId id : scheduler_.lose(device, now_s())) stranded.push_back(unfinished_.at(id));
    LocalJobs ending;
    enqueue(stranded, ending);
    conclude(lock, std::move(ending));
    return true;
}

}  // namespace pdlb::runtime
