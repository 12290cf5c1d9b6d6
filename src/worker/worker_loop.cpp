// A WorkerExecutor's first thread, which starts the workers, talks to them, and stops them.

#include <fmt/core.h>

#include <algorithm>
#include <cassert>

#include "support/clock.hpp"
#include "support/log.hpp"
#include "support/overloaded.hpp"
#include "support/text.hpp"
#include "worker/shared_staging.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::worker {
namespace {

using ExecutorPhase = WorkerStatus::Phase;

/// A wait that ends this much later than it should was suspended, as by Ctrl-Z.
constexpr double least_suspension_s = 0.5;
/// The worker builds the jobs of one message while the next is written.
constexpr std::size_t jobs_in_a_message = 128;

/// From a worker's own positions of its devices to the first worker's.
void renumber_devices(Outcome& outcome, std::span<const std::size_t> given, std::size_t count) {
    const std::vector positions(given.begin(), given.end());
    if (outcome.device) outcome.device = positions.at(*outcome.device);
    for (PartRun& part : outcome.parts) part.device = positions.at(part.device);
    if (outcome.predicted.empty() || positions.size() == count) return;
    const auto predicted = std::exchange(outcome.predicted, decltype(outcome.predicted)(count));
    for (std::size_t device = 0; device < predicted.size(); ++device)
        outcome.predicted[positions.at(device)] = predicted[device];
}

}  // namespace

void WorkerExecutor::wake_loop() {
    if (std::exchange(is_polling_, false)) wakeup_->raise();
}

void WorkerExecutor::send(Worker& worker, const ClientMessage& message) {
    if (worker.is_dismissed) return;
    worker.process.channel().queue(message);
    wake_loop();
}

void WorkerExecutor::change_phase(ExecutorPhase phase) {
    assert(phase_ != ExecutorPhase::closed && phase != ExecutorPhase::opening);
    phase_ = phase;
    changed_.notify_all();
    has_ended_.notify_one();
    if (options_.on_change) options_.on_change();
}

void WorkerExecutor::refuse(ExecutorPhase phase, WorkerRefusal refusal) {
    refusal_ = std::move(refusal);
    change_phase(phase);
}

void WorkerExecutor::run() {
    runtime::mark_executor_thread();
    std::unique_lock lock(mutex_);
    if (options_.has_only_commands) commands_.open();
    while (!close_by_s_ || !workers_.empty() || !commands_.is_idle()) {
        admit_inbox(true);
        if (is_aborting_ || now_s() >= close_by_s_.value_or(HUGE_VAL)) {
            while (!workers_.empty()) end_worker(workers_.begin()->first, true);
            stop_blocked_jobs();
            policy_.end_waiting(Status::cancelled, "it was cancelled");
            commands_.abort();
            take_ends();
            is_aborting_ = !commands_.is_idle();
            changed_.notify_all();
            if (close_by_s_ && !is_aborting_) break;
        } else {
            take_devices_of_commands();
            start_workers();
        }
        const auto end_waiting = [&](Status status, const std::string& error) {
            policy_.end_waiting(status, error);
            commands_.end_waiting(status, error);
        };
        if (!refusal_.reason.empty()) end_waiting(Status::failed, refusal_.reason);
        if (is_stopping_) end_waiting(Status::cancelled, "it was cancelled");
        take_ends();
        send_jobs();
        wait_for_events(lock);
        for (auto entry = workers_.begin(); entry != workers_.end();) check_worker((entry++)->first);
        check_stalls();
    }
    assert(workers_.empty() && "no worker outlives its executor");
    take_ends();
    lock.unlock();
    commands_.close();  // It has no jobs left, so no other thread changes it.
    lock.lock();
    change_phase(ExecutorPhase::closed);
}

/// With no worker to list them, the executor's devices are the service's.
void WorkerExecutor::take_devices_of_commands() {
    if (phase_ != ExecutorPhase::opening || !options_.has_only_commands) return;
    if (const auto& refusal = commands_.refusal()) {
        refuse(refusal->is_input_error ? ExecutorPhase::refused : ExecutorPhase::broken,
               {refusal->reason, refusal->is_input_error});
    } else if (!commands_.devices().empty()) {
        policy_.set_devices(commands_.devices());
        change_phase(ExecutorPhase::open);
    }
}

/// Those that are needed and allowed.
void WorkerExecutor::start_workers() {
    if (is_stopping_ || close_by_s_) return;
    if (workers_.contains(policy_.current())) {
        if (policy_.lacks_private_worker()) start_worker(policy_.add_private_worker());
        return;
    }
    const bool is_needed = (phase_ == ExecutorPhase::opening && !options_.has_only_commands) ||
                           (phase_ == ExecutorPhase::open && (policy_.has_waiting() || question_));
    if (!is_needed) return;
    if (waits_for_background_ && !workers_.empty()) return policy_.retire_private_worker();
    if (std::exchange(follows_death_, false)) ++restarts_;
    start_worker(policy_.current());
}

void WorkerExecutor::start_worker(WorkerId id) {
    const bool is_private = policy_.takes_private_jobs(id);
    Setup setup{.executor = options_.executor,
                .session = options_.session,
                .bad_builds = policy_.bad_builds(),
                .reason = is_private      ? Setup::Reason::unguardable_job
                          : restarts_ > 0 ? Setup::Reason::death
                                          : Setup::Reason::ordinary,
                .shares_devices = !workers_.empty() && !is_private};
    setup.executor.guards = is_private ? runtime::Guards::where_possible : runtime::Guards::required;
    if (!policy_.devices().empty()) setup.executor.devices.clear();
    for (const DeviceInfo& device : policy_.devices()) setup.executor.devices.push_back(device.id);
    try {
        workers_.try_emplace(id, image_, std::move(setup), id, *shared_);
    } catch (const Error& error) {
        if (is_private) policy_.forget_worker(id);
        policy_.give_up(error.what());
        if (phase_ == ExecutorPhase::opening) refuse(ExecutorPhase::broken, {error.what()});
    }
}

void WorkerExecutor::send_jobs() {
    ClientCopier::order_with_copies();
    std::map<WorkerId, JobBatch> batches;
    bool may_send = recalls_ == 0 && !stalled_ && workers_.contains(policy_.current());
    while (may_send) {
        Jobs reruns;
        for (auto& [job, id, device] :
             policy_.assign([&](runtime::JobId each) { return place(unfinished_.at(each), reruns); })) {
            if (!device.empty())
                PDLB_LOG(info, "worker", "'{}' is retried in isolation on {}", unfinished_.at(job)->name, device);
            Worker& worker = workers_.at(id);
            std::vector<JobRequest>& requests = batches[id].jobs;
            if (requests.size() == jobs_in_a_message) {
                send(worker, JobBatch{std::exchange(requests, {}), true});
                worker.process.channel().flush();
            }
            requests.push_back(worker.writer.request_for(*unfinished_.at(job), std::move(device)));
        }
        make_ready(reruns, ended_);
        may_send = !reruns.empty();
    }
    for (auto& [id, batch] : batches) send(workers_.at(id), std::move(batch));
    if (question_ && !workers_.contains(question_->first)) {
        question_.reset();
        changed_.notify_all();
    } else if (question_ && question_->second) {
        send(workers_.at(question_->first), *std::exchange(question_->second, std::nullopt));
    }

    const std::vector<DataId> released = shared_->take_released();
    for (auto& [id, worker] : workers_) {
        if (!released.empty() || !worker.released_products.empty())
            send(worker, DataRelease{released, std::exchange(worker.released_products, {})});
        worker.process.channel().flush();  // If the worker has gone, the next receive shows it.
        const bool is_spare = close_by_s_ || (id != policy_.current() && id != policy_.private_worker() &&
                                              !policy_.has_jobs(id) && worker.producers.empty());
        if (is_spare && !std::exchange(worker.is_dismissed, true)) worker.process.dismiss();
    }
}

void WorkerExecutor::wait_for_events(std::unique_lock<std::mutex>& lock) {
    Poller poller;
    poller.watch(wakeup_->descriptor());
    for (auto& [id, worker] : workers_) poller.watch(worker.process.channel());
    commands_.watch(poller, policy_.devices());
    const double start_s = now_s();
    if (workers_.contains(policy_.current()) && policy_.lacks_private_worker()) wakeup_->raise();
    if (phase_ == ExecutorPhase::opening && options_.has_only_commands && commands_.refusal()) wakeup_->raise();
    poller.wake_at(std::min(policy_.next_deadline_s(), stalled_ ? HUGE_VAL : policy_.next_stall_check_s()));
    if (!is_aborting_) poller.wake_at(close_by_s_.value_or(HUGE_VAL));
    if (inbox_.is_open()) poller.wake_at(start_s + Inbox::longest_wait_s);
    is_polling_ = true;
    lock.unlock();
    poller.wait();
    if (poller.is_ready(wakeup_->descriptor())) wakeup_->clear();
    lock.lock();
    is_polling_ = false;
    if (now_s() > std::max(start_s, poller.until_s()) + least_suspension_s) policy_.restart_clocks(now_s());
    commands_.step(poller, policy_.devices());
}

/// False once the worker has gone and all its messages have been handled, or if they are corrupt.
bool WorkerExecutor::listen(WorkerId id) {
    Channel& channel = workers_.at(id).process.channel();
    const bool is_open = channel.receive();
    ClientCopier::order_with_copies();
    try {
        while (auto message = channel.next<WorkerMessage>()) handle(id, std::move(*message));
    } catch (const std::exception&) {
        return false;  // A kernel on the CPU can write anywhere in its worker.
    }
    return is_open;
}

void WorkerExecutor::handle(WorkerId id, WorkerMessage message) {
    Worker& worker = workers_.at(id);
    const Overloaded handle_one{
        [&](WorkerRefusal& refusal) { worker.refusal = std::move(refusal); },
        [&](WorkerReady& ready) {
            if (!policy_.takes_private_jobs(id)) policy_.handle(ready);
            const std::vector<DeviceInfo>& all = policy_.devices();
            for (const DeviceInfo& device : ready.devices)
                worker.device_positions.push_back(
                    std::size_t(std::ranges::find(all, device.id, &DeviceInfo::id) - all.begin()));
            if (phase_ == ExecutorPhase::opening) change_phase(ExecutorPhase::open);
        },
        [&](WorkerWarning& warning) {
            if (all_warnings_.insert(warning.text).second) warnings_.push_back(std::move(warning.text));
            has_ended_.notify_one();
        },
        [&](JobProgress& progress) {
            progress.start.device = worker.device_positions.at(progress.start.device);
            if (!policy_.handle(progress, now_s(), id)) return;
            SupervisedJob& job = *unfinished_.at(progress.job);
            job.has_started = job.has_started || progress.start.phase == runtime::JobStart::Phase::running;
            if (job.submission().on_start) job.submission().on_start(progress.start);
            take_ends(id);
        },
        [&](CommandRequest& request) { handle(id, request); },
        [&](JobEnd& end) {
            renumber_devices(end.outcome, worker.device_positions, policy_.devices().size());
            const runtime::JobId job = end.job;
            const bool moves = end.outcome.is_unguardable && policy_.worker_of(job) == id;
            policy_.handle(std::move(end), now_s(), id);
            if (moves && !rewind(job)) {
                policy_.end_waiting(job, {Status::failed,
                                          "its host code made a launch that cannot be guarded, and had sent too much "
                                          "to be replayed in another process"});
            }
            take_ends(id);
        },
        [&](RecallAnswer& answer) {
            for (const runtime::JobId job : answer.jobs) policy_.take_back(id, job);
            --worker.recalls_due;
            changed_.notify_all();
        },
        [&](JobEstimates& estimates) {
            worker.estimates_are_due = false;
            for (const auto& [job, seconds] : estimates.seconds) {
                if (const auto found = unfinished_.find(job); found != unfinished_.end())
                    found->second->estimate_s = seconds;
            }
        },
        [&](Farewell& farewell) {
            if (worker.is_dismissed) worker.process.let_go(farewell.must_be_reaped);
        },
        [&](CopyOffer&) { take_copy_offer(worker); },
        [&](Answer& answer) {
            answer_ = answer.is_yes;
            changed_.notify_all();
        }};
    std::visit(handle_one, message);
}

void WorkerExecutor::handle(WorkerId id, const CommandRequest& request) {
    if (policy_.worker_of(request.job) != id) return;
    const Pointer& job = unfinished_.at(request.job);
    job->has_started = true;
    policy_.note_interactive(request.job, id);
    if (!job->steps) {
        job->steps =
            std::make_unique<RemoteSteps>(job->submission().job, *job->data, mutex_, [this, key = request.job] {
                ended_.push_back(unfinished_.at(key));
                has_ended_.notify_one();
            });
    }
    job->steps->handle(request, [this, id, key = request.job](Commands commands) {
        commands.job = key;
        send(workers_.at(id), std::move(commands));
    });
}

/// If it cannot, the socket closes, and the worker makes its own copies.
void WorkerExecutor::take_copy_offer(Worker& worker) {
    try {
        const Descriptor file = worker.process.channel().take_descriptor();
        Descriptor socket = worker.process.channel().take_descriptor();
        if (!worker.staging) worker.staging = map_shared_staging(file.get());
        if (worker.staging) worker.copiers.emplace_back(worker.staging, std::move(socket), copy_pool_);
    } catch (const std::exception& error) {
        PDLB_LOG(debug, "worker", "no thread can copy for pdlb-worker[{}]: {}", worker.process.id(), error.what());
    }
}

void WorkerExecutor::check_worker(WorkerId id) {
    if (!listen(id) || policy_.must_stop_worker(now_s(), id)) end_worker(id, false);
}

void WorkerExecutor::check_stalls() {
    if (stalled_) {
        if (workers_.at(*stalled_).recalls_due > 0) return;
        if (std::exchange(stalled_, std::nullopt) == policy_.current()) policy_.move_to_background();
    } else if (std::optional<RecoveryPolicy::Stall> stall = policy_.find_stall(now_s())) {
        stalled_ = stall->worker;
        Worker& worker = workers_.at(stall->worker);
        PDLB_LOG(info, "worker", "a job has overrun, so {} are recalled from pdlb-worker[{}]", stall->jobs.size(),
                 worker.process.id());
        ++worker.recalls_due;
        send(worker, JobRecall{std::move(stall->jobs)});
        // The jobs that start from these would come back to it, and wait again.
        while (!worker.producers.empty()) release_products(**worker.producers.begin());
    }
}

/// For a job that has left its worker. False if it waits to run again, but cannot.
bool WorkerExecutor::rewind(runtime::JobId id) {
    const Pointer& job = unfinished_.at(id);
    const bool can_run_again = !job->steps || job->steps->rewind();
    if (!policy_.is_waiting(id)) return true;
    if (job->submission().on_start) job->submission().on_start({.phase = runtime::JobStart::Phase::requeued});
    return can_run_again;
}

void WorkerExecutor::end_worker(WorkerId id, bool is_aborted) {
    Worker& worker = workers_.at(id);
    const pid_t process = worker.process.id();
    const ProcessExit exit = worker.process.end();
    while (listen(id)) continue;
    worker.copiers.clear();  // Before any job that they might write for can end, or run again.
    const bool is_current = id == policy_.current();
    const bool is_private = policy_.takes_private_jobs(id);
    const std::vector<runtime::JobId> jobs = policy_.jobs_of(id);
    const std::optional<WorkerRefusal> refusal = worker.refusal;
    PDLB_LOG(info, "worker", "pdlb-worker[{}] {} ({}); jobs unfinished: {}", process,
             is_aborted || refusal || worker.is_dismissed ? "ended" : "died or was stopped", describe_exit(exit),
             jobs.size());
    if (is_aborted || refusal || worker.is_dismissed) {
        policy_.forget_worker(id);
    } else {
        policy_.worker_ended(exit, now_s(), id);
        follows_death_ = follows_death_ || is_current;
    }
    for (Producer* producer : worker.producers) producer->holder.reset();
    workers_.erase(id);
    if (stalled_ == id) stalled_.reset();
    changed_.notify_all();

    for (const runtime::JobId job : jobs) {
        if (!rewind(job) && !is_aborted)
            policy_.end_waiting(job, {Status::failed, describe_unrepeatable(exit, RemoteSteps::max_log_bytes)});
    }

    if (phase_ == ExecutorPhase::opening) {
        if (refusal) refuse(ExecutorPhase::refused, *refusal);
        if (!policy_.reason_to_give_up().empty()) refuse(ExecutorPhase::broken, {policy_.reason_to_give_up()});
    } else if (refusal && is_private) {
        policy_.fail_private_jobs("its kernel cannot be guarded, and no process of its own can run it: " +
                                  refusal->reason);
    } else if (refusal && !workers_.empty() && !std::exchange(waits_for_background_, true)) {
        warnings_.push_back("the other jobs must wait for one that takes far longer than predicted: " +
                            refusal->reason);
        has_ended_.notify_one();
        policy_.forbid_background();
    } else if (refusal) {
        policy_.give_up("the pool could not be opened again after a crash: " + refusal->reason);
    }
    take_ends();
}

}  // namespace pdlb::worker
