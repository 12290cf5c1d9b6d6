#include "worker/recovery_policy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cassert>

#include "support/text.hpp"

namespace pdlb::worker {
namespace {

/// A worker that may soon die again is not made to prepare the whole pool first. The window grows as jobs end.
constexpr std::size_t window_after_death = 1024;
constexpr unsigned max_idle_deaths = 8;

/// For what drivers do at a kernel's first launch unannounced, which does not count as the job's time.
double allowance_s(std::size_t kernels) {
    return 0.5 + 0.5 * double(kernels);
}

}  // namespace

RecoveryPolicy::RecoveryPolicy(const WorkerOptions& options)
    : options_(options), window_(options.session.dry_run ? SIZE_MAX : max_jobs_in_worker) {
    workers_.try_emplace(current_);
}

std::optional<WorkerId> RecoveryPolicy::worker_of(runtime::JobId job) const {
    for (const auto& [id, worker] : workers_) {
        if (worker.jobs.contains(job)) return id;
    }
    return std::nullopt;
}

std::vector<runtime::JobId> RecoveryPolicy::jobs_of(WorkerId id) const {
    std::vector<runtime::JobId> jobs;
    for (const auto& [job, timeout_s] : workers_.at(id).jobs) jobs.push_back(job);
    return jobs;
}

void RecoveryPolicy::remove(runtime::JobId job) {
    waiting_.erase(job);
    waiting_private_.erase(job);
    private_jobs_.erase(job);
}

/// Takes a job from those that wait. True if it has gone to the current worker.
bool RecoveryPolicy::assign(runtime::JobId job, std::string device, const Placement& place,
                            std::vector<Assignment>& assignments) {
    auto entry = waiting_.extract(job);
    assert(entry && "only a job that waits is assigned");
    const std::optional<WorkerId> id = is_private(job) ? std::nullopt : place(job);
    if (!id) {
        if (is_private(job)) waiting_private_.insert(std::move(entry));
        return false;
    }
    workers_.at(*id).jobs.insert(std::move(entry));
    assignments.push_back({job, *id, std::move(device)});
    return id == current_;
}

std::vector<RecoveryPolicy::Assignment> RecoveryPolicy::assign(const Placement& place) {
    std::vector<Assignment> assignments;
    assign_current(place, assignments);
    assign_private(place, assignments);
    return assignments;
}

WorkerId RecoveryPolicy::add_private_worker() {
    workers_[++last_id_].is_private = true;
    private_ = last_id_;
    return last_id_;
}

void RecoveryPolicy::assign_private(const Placement& place, std::vector<Assignment>& assignments) {
    if (!private_) return;
    WorkerState& worker = workers_.at(*private_);
    while (worker.jobs.empty() && !waiting_private_.empty()) {
        auto entry = waiting_private_.extract(waiting_private_.begin());
        if (!place(entry.key())) continue;
        worker.isolated = entry.key();
        worker.isolated_came_first = worker.jobs_started == 0;
        assignments.push_back({entry.key(), *private_});
        worker.jobs.insert(std::move(entry));
    }
}

void RecoveryPolicy::assign_current(const Placement& place, std::vector<Assignment>& assignments) {
    WorkerState& worker = workers_.at(current_);
    // The first worker builds its jobs while its drivers start. After a crash they are kept apart, to identify the
    // cause.
    const bool may_send = worker.ready || (devices_.empty() && idle_deaths_ == 0);
    if (!may_send || (worker.isolated && !worker.jobs.empty())) return;
    worker.isolated.reset();
    const auto waits = [&](const Suspect& suspect) { return waiting_.contains(suspect.job); };
    for (auto suspect = suspects_.begin();
         (suspect = std::find_if(suspect, suspects_.end(), waits)) != suspects_.end();) {
        if (!worker.jobs.empty()) return;
        if (!assign(suspect->job, suspect->device, place, assignments)) continue;
        worker.isolated = suspect->job;
        worker.isolated_came_first = worker.jobs_started == 0;
        suspects_.erase(suspect);
        return;
    }
    if (worker.jobs.size() > window_ / 2) return;
    while (!waiting_.empty() && worker.jobs.size() < window_) assign(waiting_.begin()->first, "", place, assignments);
}

void RecoveryPolicy::handle(const WorkerReady& ready) {
    workers_.at(current_).ready = true;
    if (devices_.empty()) devices_ = ready.devices;
}

void RecoveryPolicy::leave_device(WorkerState& worker, runtime::JobId job, double now_s) {
    const auto found = worker.in_flight.find(job);
    if (found == worker.in_flight.end()) return;
    note_duration(found->second, now_s);
    worker.last_end_s[found->second.start.device] = now_s;
    worker.in_flight.erase(found);
}

void RecoveryPolicy::note_compile(WorkerState& worker, const JobProgress& progress, double now_s) {
    const auto found = worker.in_flight.find(progress.job);
    if (found == worker.in_flight.end()) return;
    InFlight& job = found->second;
    if (progress.start.phase == runtime::JobStart::Phase::compiling) {
        if (job.compiles++ == 0) job.compiling_since_s = now_s;
        return;
    }
    if (job.compiles == 1) job.deadline_s += now_s - job.compiling_since_s;
    if (job.compiles > 0) --job.compiles;
    job.compiled_s = now_s;
    // PoCL launches nothing, on any of its devices, while it compiles.
    for (std::size_t device = 0; device < devices_.size(); ++device) {
        if (device != job.start.device) worker.last_end_s[device] = now_s;
    }
    worker.last_compile_s = now_s;
}

/// How many workers share the devices with this one, which scales its timeouts. An idle ordinary worker counts, except
/// for private jobs.
std::size_t RecoveryPolicy::workers_sharing_with(WorkerId id) const {
    const bool counts_only_busy = takes_private_jobs(id);
    return std::size_t(std::ranges::count_if(workers_, [&](const auto& entry) {
        return !entry.second.jobs.empty() || !(counts_only_busy || entry.second.is_private);
    }));
}

bool RecoveryPolicy::handle(const JobProgress& progress, double now_s, WorkerId id) {
    using enum runtime::JobStart::Phase;
    WorkerState& worker = workers_.at(id);
    if (worker.lost || !worker.jobs.contains(progress.job)) return false;
    worker.last_message_s = now_s;
    const runtime::JobStart::Phase phase = progress.start.phase;
    if (phase == compiling || phase == compiled) {
        note_compile(worker, progress, now_s);
    } else if (phase == requeued) {
        leave_device(worker, progress.job, now_s);
        end_stranded(worker);
    } else {
        InFlight& job = worker.in_flight[progress.job];
        const double limit_s = phase == running ? worker.jobs.at(progress.job) : options_.build_timeout_s;
        job = {progress.job, progress.start, progress.program, now_s, limit_s, HUGE_VAL, job.compiles, now_s};
        if (phase == running) ++worker.jobs_started;
        // The workers share the devices' time.
        if (limit_s > 0)
            job.deadline_s = now_s + limit_s * double(workers_sharing_with(id)) + allowance_s(job.start.kernels);
    }
    return true;
}

void RecoveryPolicy::note_interactive(runtime::JobId job, WorkerId id) {
    std::map<runtime::JobId, InFlight>& in_flight = workers_.at(id).in_flight;
    if (const auto found = in_flight.find(job); found != in_flight.end()) found->second.is_interactive = true;
}

void RecoveryPolicy::handle(JobEnd end_message, double now_s, WorkerId id) {
    WorkerState& worker = workers_.at(id);
    if (worker.lost || !worker.jobs.contains(end_message.job)) return;
    worker.last_message_s = now_s;
    if (end_message.outcome.device_lost && end_message.outcome.device) {
        worker.lost = std::move(end_message);
        return;
    }
    leave_device(worker, end_message.job, now_s);
    idle_deaths_ = stalls_ = 0;
    if (window_ < max_jobs_in_worker) ++window_;
    if (end_message.outcome.is_unguardable) {
        make_private(end_message.job);
        waiting_private_.insert(worker.jobs.extract(end_message.job));
    } else if (end_message.outcome.device_lost) {
        worker.stranded.push_back(std::move(end_message));
    } else {
        end(worker, std::move(end_message));
    }
    end_stranded(worker);
}

void RecoveryPolicy::end_stranded(WorkerState& worker) {
    if (!worker.in_flight.empty()) return;
    for (JobEnd& result : std::exchange(worker.stranded, {})) end(worker, std::move(result));
}

void RecoveryPolicy::end(WorkerState& worker, JobEnd result) {
    worker.jobs.erase(result.job);
    private_jobs_.erase(result.job);
    ends_.push_back(std::move(result));
}

void RecoveryPolicy::fail(WorkerState& worker, const InFlight& job, Status status, std::string error, double now_s) {
    end(worker, {job.job,
                 {.status = status,
                  .error = std::move(error),
                  .device = job.start.device,
                  .lane = job.start.lane,
                  .start_s = job.start_s,
                  .end_s = now_s}});
}

double RecoveryPolicy::deadline_of(const InFlight& job) const {
    if (job.compiles == 0) return job.deadline_s;
    return options_.build_timeout_s > 0 ? job.compiling_since_s + options_.build_timeout_s : HUGE_VAL;
}

double RecoveryPolicy::next_deadline_s() const {
    double next = HUGE_VAL;
    for (const auto& [id, worker] : workers_) {
        for (const auto& [key, job] : worker.in_flight) next = std::min(next, deadline_of(job));
    }
    return next;
}

/// The jobs that may have held this one up, and itself. A driver may compile only one program at a time.
std::vector<RecoveryPolicy::InFlight> RecoveryPolicy::contenders_of(const WorkerState& worker, const InFlight& job) {
    std::vector<InFlight> contenders;
    for (const auto& [key, other] : worker.in_flight) {
        if (job.is_building() ? other.is_compiling() : other.start.device == job.start.device || other.compiles > 0)
            contenders.push_back(other);
    }
    return contenders;
}

bool RecoveryPolicy::must_stop_worker(double now_s, WorkerId id) {
    WorkerState& worker = workers_.at(id);
    if (worker.lost || worker.stuck_device) return true;
    for (auto& [key, job] : worker.in_flight) {
        if (now_s < deadline_of(job)) continue;
        // One that has its device to itself by now gets its full time alone here, which is cheaper than a new start.
        const auto last_end = worker.last_end_s.find(job.start.device);
        if (last_end != worker.last_end_s.end() && job.compiles == 0 && contenders_of(worker, job).size() == 1) {
            job.deadline_s = last_end->second + job.limit_s;
            if (now_s < job.deadline_s) continue;
        }
        worker.overdue = key;
        return true;
    }
    return false;
}

void RecoveryPolicy::restart_clocks(double now_s) {
    stall_check_s_ = now_s + overrun_threshold_s();
    for (auto& [id, worker] : workers_) {
        for (auto& [key, job] : worker.in_flight) {
            job.deadline_s = std::max(job.deadline_s, now_s + job.limit_s);
            job.compiling_since_s = now_s;
        }
    }
}

void RecoveryPolicy::suspect(const std::vector<InFlight>& jobs) {
    for (auto job = jobs.rbegin(); job != jobs.rend(); ++job)
        suspects_.push_front({job->job, devices_[job->start.device].id});
}

void RecoveryPolicy::explain_overdue(WorkerState& worker, const InFlight& job, double now_s) {
    const std::string& device = devices_[job.start.device].id;
    if (const auto contenders = contenders_of(worker, job); contenders.size() > 1) return suspect(contenders);
    if (!job.is_compiling()) return fail(worker, job, Status::timeout, describe_timeout(job.limit_s, device), now_s);
    bad_builds_.push_back({job.program, device,
                           fmt::format("the compiler did not finish within {}: simplify the program, or raise "
                                       "pdlb-run's --build-timeout",
                                       format_seconds(options_.build_timeout_s))});
}

void RecoveryPolicy::explain_crash(WorkerId id, ProcessExit exit, double now_s) {
    WorkerState& worker = workers_.at(id);
    const bool lost = worker.lost.has_value();
    std::vector<InFlight> jobs;
    for (auto& [key, job] : worker.in_flight) {
        if (lost && job.start.is_split) job.start.device = *worker.lost->outcome.device;
        if (!lost || job.start.device == worker.lost->outcome.device) jobs.push_back(job);
    }
    if (jobs.empty()) return id == current_ || id == private_ ? explain_idle_death(worker, exit) : void();
    const InFlight& job = jobs[0];
    // An earlier job in this worker may have corrupted it, so in that case only a second crash fails this one.
    const bool is_at_fault = jobs.size() == 1 && job.job == worker.isolated &&
                             (worker.isolated_came_first || ++deaths_in_isolation_[job.job] > 1);
    if (!is_at_fault) return worker.is_private ? void() : suspect(jobs);

    const std::string& device = devices_[job.start.device].id;
    if (job.is_building()) {
        const std::string how = lost ? worker.lost->outcome.error : describe_exit(exit);
        bad_builds_.push_back({job.program, device, fmt::format("the compiler crashed ({})", how)});
    } else {
        fail(worker, job, Status::failed,
             lost ? describe_lost_device(device, worker.lost->outcome.error) : describe_crash(exit, device), now_s);
    }
}

/// Either the driver is broken, or preparing one of the jobs is fatal. Sending them one by one tells which.
void RecoveryPolicy::explain_idle_death(WorkerState& worker, ProcessExit exit) {
    const std::string how = worker.lost ? worker.lost->outcome.error : describe_exit(exit);
    if (worker.isolated && worker.isolated_came_first && worker.jobs.contains(*worker.isolated)) {
        end(worker, {*worker.isolated,
                     {Status::failed,
                      fmt::format("the process that runs the jobs died twice before this one could start ({})", how)}});
    }
    waiting_.merge(worker.jobs);
    if (++idle_deaths_ >= max_idle_deaths) {
        return give_up(
            fmt::format("the process that runs the jobs keeps dying with no job in flight ({}): check the "
                        "OpenCL drivers with clinfo, or leave a device out with --devices",
                        how));
    }
    if (!worker.ready || options_.session.dry_run || waiting_.empty()) return;
    window_ = 1;
    suspects_.push_front({waiting_.begin()->first, ""});
}

void RecoveryPolicy::worker_ended(ProcessExit exit, double now_s, WorkerId id) {
    WorkerState& worker = workers_.at(id);
    if (!options_.session.dry_run && id == current_) window_ = std::min(window_, window_after_death);
    if (worker.lost || (!worker.overdue && !worker.stuck_device)) {
        explain_crash(id, exit, now_s);
    } else if (worker.stuck_device) {
        std::vector<InFlight> stuck;
        for (const auto& [key, job] : worker.in_flight) {
            if (job.start.device == worker.stuck_device) stuck.push_back(job);
        }
        suspect(stuck);
    } else if (const auto job = worker.in_flight.find(*worker.overdue);
               job != worker.in_flight.end() && now_s >= deadline_of(job->second)) {
        explain_overdue(worker, job->second, now_s);
    }
    forget_worker(id);
}

void RecoveryPolicy::forget_worker(WorkerId id) {
    (takes_private_jobs(id) ? waiting_private_ : waiting_).merge(workers_.at(id).jobs);
    assert(workers_.at(id).jobs.empty() && "no job both waits and is with a worker");
    workers_.erase(id);
    if (id == private_) private_.reset();
    if (id == current_) workers_.try_emplace(current_ = ++last_id_);
}

void RecoveryPolicy::end_waiting(Status status, const std::string& error) {
    waiting_.merge(waiting_private_);
    while (!waiting_.empty()) end_waiting(waiting_.begin()->first, {status, error});
    suspects_.clear();
}

void RecoveryPolicy::end_waiting(runtime::JobId job, Outcome outcome) {
    remove(job);
    ends_.push_back({job, std::move(outcome)});
}

void RecoveryPolicy::fail_private_jobs(const std::string& error) {
    for (const runtime::JobId job : std::set(private_jobs_)) {
        if (is_waiting(job)) end_waiting(job, {Status::failed, error});
    }
}

void RecoveryPolicy::give_up(const std::string& reason) {
    reason_to_give_up_ = reason;
    end_waiting(Status::failed, reason);
}

}  // namespace pdlb::worker
