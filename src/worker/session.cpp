#include "worker/session.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "runtime/callback_round.hpp"
#include "support/host_limits.hpp"
#include "support/overloaded.hpp"
#include "support/text.hpp"

namespace pdlb::worker {
namespace {

/// Zero for a job that was never predicted.
double least_on_cpu_s(const Outcome& outcome, const std::vector<DeviceInfo>& devices) {
    double least_s = outcome.predicted.empty() ? 0 : HUGE_VAL;
    for (std::size_t device = 0; device < outcome.predicted.size(); ++device) {
        const std::optional<Estimate>& estimate = outcome.predicted[device];
        if (estimate && devices[device].kind == DeviceKind::cpu) least_s = std::min(least_s, estimate->total_s());
    }
    return least_s;
}

}  // namespace

void Session::send(const WorkerMessage& message) {
    const std::lock_guard lock(sending_);
    channel_.queue(message);
    channel_.flush();
}

void Session::offer_copies(int memory, int socket) {
    const std::lock_guard lock(sending_);
    channel_.attach(memory);
    channel_.attach(socket);
    channel_.queue(WorkerMessage(CopyOffer{}));
    channel_.flush();
}

void Session::send_with_round(const WorkerMessage& message) {
    {
        const std::lock_guard lock(sending_);
        channel_.queue(message);
    }
    runtime::CallbackRound::at_end([this] {
        const std::lock_guard lock(sending_);
        channel_.flush();
    });
}

std::optional<ClientMessage> Session::receive() {
    std::optional<ClientMessage> message;
    while (!(message = channel_.next<ClientMessage>()) && channel_.receive()) continue;
    return message;
}

std::optional<Setup> Session::greet() {
    std::optional<ClientMessage> message = receive();
    if (!message) return std::nullopt;
    const Hello own;
    if (const Hello& hello = std::get<Hello>(*message); hello.version != own.version || hello.release != own.release) {
        send(
            WorkerRefusal{fmt::format("pdlb-worker is of release {} (protocol {}), and its caller of {} (protocol {}): "
                                      "install both from one release",
                                      own.release, own.version, hello.release, hello.version)});
        return std::nullopt;
    }
    message = receive();
    return message ? std::optional(std::get<Setup>(std::move(*message))) : std::nullopt;
}

void Session::serve(Setup setup, PendingExecutor executor) {
    setup_ = std::move(setup);
    executor_ = std::move(executor);
    memory_.emplace(setup_.client, std::move(memory_file_), &staging_);
    reader_.emplace(*memory_, setup_.session, std::bind_front(&Session::ask_for_commands, this));
    const Overloaded handle{[&](JobBatch& batch) { take(std::move(batch)); },
                            [&](Commands& commands) {
                                const std::lock_guard lock(mutex_);
                                commands_.emplace(commands.job, std::move(commands));
                                changed_.notify_all();
                            },
                            [&](DataRelease& released) { reader_->release(released); },
                            [&](JobRecall& recall) { give_back(recall); },
                            [&](EstimateRequest&) { send_estimates(); },
                            [&](OpenQuestion&) { send(Answer{this->executor().wait_until_open()}); },
                            [&](WriteQuestion& asked) {
                                const auto program = std::make_shared<const ProgramSource>(std::move(asked.program));
                                send(Answer{this->executor().may_write(program, asked.kernel, asked.position)});
                            },
                            [&](StopRequest&) { stop_starting(); },
                            [](auto&) {}};
    while (std::optional<ClientMessage> message = receive()) std::visit(handle, *message);

    stop_starting();
    std::unique_lock lock(mutex_);
    has_client_ = false;
    changed_.notify_all();
    changed_.wait(lock, [&] { return jobs_.empty() && unsent_ends_ == 0; });
}

bool Session::has_jobs() {
    const std::lock_guard lock(mutex_);
    return !jobs_.empty();
}

Commands Session::ask_for_commands(const CommandRequest& request) {
    send(request);
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !has_client_ || commands_.contains(request.job); });
    if (!has_client_) throw Error("its client has gone");
    return std::move(commands_.extract(request.job).mapped());
}

/// Holds a job to the device that is `wanted`, and away from those whose compilers crashed on its program.
void Session::choose_device(const std::string& wanted, JobSpec& job) const {
    std::vector<std::string> reasons;
    std::vector<std::string> others;
    for (const DeviceInfo& device : executor().devices()) {
        if (!device.matches(job.device)) continue;
        const auto bad = std::ranges::find_if(setup_.bad_builds, [&](const BadBuild& build) {
            return job.program && build.program == job.program->lasting_digest && build.device == device.id;
        });
        if (bad != setup_.bad_builds.end()) reasons.push_back(fmt::format("on {}, {}", device.id, bad->reason));
        if (bad == setup_.bad_builds.end()) others.push_back(device.id);
    }
    if (std::ranges::count(others, wanted) > 0) {
        job.device = wanted;
    } else if (!reasons.empty() && !others.empty()) {
        job.device = others.front();
    } else if (!reasons.empty()) {
        job = io::failing_job(job.name, fmt::format("{} cannot be built: {}", job.program->name, join(reasons, "; ")));
    }
}

runtime::Submission Session::submission_of(JobRequest& request) {
    const runtime::JobId id = request.job;
    RequestReader::Built built = reader_->build(request);
    if (!setup_.bad_builds.empty() || !request.device.empty()) choose_device(request.device, built.job);
    const Digest program = built.job.program ? built.job.program->lasting_digest : Digest{};
    return {.job = std::move(built.job),
            .on_start =
                [this, id, program](const runtime::JobStart& start) {
                    send_with_round(JobProgress{id, start, program});
                },
            .on_finish = [this, id,
                          finish = std::move(built.finish)](const Outcome& outcome) { send_end(id, outcome, finish); },
            .feeds_history = request.feeds_history,
            .wants_kernel_times = request.wants_kernel_times,
            .is_timed_by_owner = request.is_timed_by_owner,
            .stopped_after_s = request.timeout_s};
}

void Session::take(JobBatch batch) {
    for (JobRequest& request : batch.jobs) {
        runtime::Submission& added = arriving_.submissions.emplace_back(submission_of(request));
        if (request.timed_run != runtime::TimedRun::none) timed_jobs_.prepare(added, request.timed_run, executor());
        arriving_.ids.push_back(request.job);
        if (setup_.session.dry_run) arriving_.needs.push_back(std::move(request.needs));
    }
    if (batch.has_more) return;
    Arrivals all = std::exchange(arriving_, {});
    if (executor_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
        // After a crash, all decoding must be attributable to a job. And a memory limit counts only running jobs.
        if (setup_.reason == Setup::Reason::ordinary && !setup_.executor.memory_bytes && !setup_.session.dry_run)
            prefetcher_.emplace(all.submissions, usable_cores() - 1);
        executor_.wait();
        if (prefetcher_) prefetcher_->stop();
    }
    if (setup_.session.dry_run) return plan(std::move(all));

    std::unique_lock lock(mutex_);
    auto id = all.ids.begin();
    for (runtime::JobHandle& job : executor().submit(std::move(all.submissions))) jobs_.emplace(*id++, std::move(job));
    const bool is_stopping = is_stopping_;
    lock.unlock();
    if (is_stopping) stop_starting();
}

void Session::plan(Arrivals all) {
    std::unordered_map<runtime::JobId, std::size_t> positions;
    std::vector<std::function<void(const Outcome&)>> listeners;
    for (const runtime::JobId id : all.ids) {
        runtime::Submission& submission = all.submissions[listeners.size()];
        for (const runtime::JobId need : all.needs[listeners.size()]) {
            if (positions.contains(need)) submission.after_in_batch.push_back(positions.at(need));
        }
        positions[id] = listeners.size();
        listeners.push_back(std::exchange(submission.on_finish, {}));
    }
    const std::vector<Outcome> outcomes = executor().plan(std::move(all.submissions));
    for (std::size_t position = 0; position < outcomes.size(); ++position) listeners[position](outcomes[position]);
}

void Session::send_end(runtime::JobId job, const Outcome& outcome, const RequestReader::Finisher& finish) {
    std::fflush(stdout);  // What its kernels printed must survive a later job's crash.
    JobEnd end{job, outcome};
    if (finish) finish(end, executor());
    std::unique_lock lock(mutex_);
    jobs_.erase(job);  // The client may use the id again as soon as it has the message.
    ++unsent_ends_;
    if (setup_.session.few_jobs) cpu_seconds_ += least_on_cpu_s(outcome, executor().devices());
    has_lost_device_ = has_lost_device_ || outcome.device_lost;
    lock.unlock();
    send_with_round(std::move(end));
    const bool may_run_again = outcome.device_lost || outcome.is_unguardable;
    if (outcome.status == Status::failed && !may_run_again && setup_.session.fail_fast) stop_starting();
    runtime::CallbackRound::at_end([this] {
        const std::lock_guard counting(mutex_);
        --unsent_ends_;
        if (!has_client_) changed_.notify_all();
    });
}

void Session::give_back(const JobRecall& recall) {
    std::vector<runtime::JobId> ids;
    std::vector<runtime::JobHandles> groups;
    std::unique_lock lock(mutex_);
    for (const runtime::JobId job : recall.jobs) {
        if (!jobs_.contains(job)) continue;
        ids.push_back(job);
        groups.push_back({jobs_.at(job)});
    }
    lock.unlock();
    const std::vector<bool> withdrawn = executor().withdraw(groups);
    RecallAnswer answer;
    lock.lock();
    for (std::size_t position = 0; position < ids.size(); ++position) {
        if (withdrawn[position]) jobs_.erase(answer.jobs.emplace_back(ids[position]));
    }
    lock.unlock();
    send(std::move(answer));
}

void Session::send_estimates() {
    executor().refresh_estimates();
    JobEstimates estimates;
    std::unique_lock lock(mutex_);
    for (const auto& [id, job] : jobs_) {
        if (job->estimate_s > 0) estimates.seconds.emplace_back(id, job->estimate_s);
    }
    lock.unlock();
    send(std::move(estimates));
}

void Session::stop_starting() {
    runtime::JobHandles jobs;
    std::unique_lock lock(mutex_);
    is_stopping_ = true;
    for (const auto& [id, job] : jobs_) jobs.push_back(job);
    lock.unlock();
    if (!jobs.empty()) executor().cancel(jobs);
}

}  // namespace pdlb::worker
