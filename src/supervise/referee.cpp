#include "supervise/referee.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/text.hpp"

namespace pdlb::core {
namespace {

using FlightPhase = JobProgress::Phase;

/// A worker that may soon die again is not made to prepare the whole pool first. The window grows as jobs end.
constexpr std::size_t window_after_death = 1024;
constexpr unsigned max_idle_deaths = 8;

/// For what drivers do at a kernel's first launch without telling, which is not the job's time.
double allowance_s(std::size_t kernels) {
    return 0.5 + 0.5 * double(kernels);
}

}  // namespace

Referee::Referee(const std::vector<JobEntry>& entries, const SupervisorOptions& options, JobTable& table,
                 RunReport& report)
    : entries_(entries),
      options_(options),
      table_(table),
      report_(report),
      window_(options.pool.dry_run ? std::numeric_limits<std::size_t>::max() : max_jobs_in_worker) {}

std::size_t Referee::device_position(const std::string& id) {
    const auto position =
        std::size_t(std::ranges::find(report_.devices, id, &DeviceInfo::id) - report_.devices.begin());
    if (position == report_.devices.size()) report_.devices.push_back({id});
    return position;
}

std::optional<JobBatch> Referee::next_batch() {
    // The first worker makes its jobs while its drivers start. After a death, the two are kept apart to tell the cause.
    const bool may_send = worker_.ready || (!was_ever_ready_ && idle_deaths_ == 0);
    if (!may_send || stopping_ || (worker_.on_trial && table_.sent() > 0)) return std::nullopt;
    JobBatch batch;
    worker_.on_trial.reset();
    for (; !suspects_.empty() && batch.orders.empty(); suspects_.pop_front()) {
        const auto& [job, device] = suspects_.front();
        if (!table_.is_waiting(job)) continue;
        table_.send(job, device, batch);
        if (!batch.orders.empty()) worker_.on_trial = job;
        worker_.trial_came_first = worker_.jobs_started == 0;
    }
    if (!worker_.on_trial && table_.sent() <= window_ / 2) {
        for (auto job = table_.first_waiting(); job && table_.sent() < window_; job = table_.first_waiting()) {
            table_.send(*job, "", batch);
        }
    }
    if (batch.orders.empty()) return std::nullopt;
    table_.close_batch(batch);
    return batch;
}

void Referee::hear(const WorkerReady& ready) {
    worker_.ready = was_ever_ready_ = true;
    for (const DeviceInfo& device : ready.devices) {
        const std::size_t position = worker_.device_positions.emplace_back(device_position(device.id));
        report_.devices[position] = device;
    }
}

void Referee::hear(const BatchSubmitted& submitted) {
    if (!origin_s_) origin_s_ = submitted.at_s;
}

void Referee::land(WorkerState& worker, JobIndex job, double now_s) {
    const auto flight = worker.flights.find(job);
    if (flight == worker.flights.end()) return;
    note_duration(flight->second, now_s);
    worker.last_landing_s[flight->second.progress.device] = now_s;
    worker.flights.erase(flight);
}

void Referee::note_compile(WorkerState& worker, const JobProgress& progress, double now_s) {
    const auto found = worker.flights.find(progress.job);
    if (found == worker.flights.end()) return;
    Flight& flight = found->second;
    if (progress.phase == FlightPhase::compiling) {
        if (flight.compiles++ == 0) flight.compiling_since_s = now_s;
        return;
    }
    if (flight.compiles > 0 && --flight.compiles == 0) flight.deadline_s += now_s - flight.compiling_since_s;
    flight.compiled_s = now_s;
    // PoCL launches nothing, on any of its devices, while it compiles.
    for (const std::size_t device : worker.device_positions) {
        if (device != flight.progress.device) worker.last_landing_s[device] = now_s;
    }
    worker.last_compile_s = now_s;
}

void Referee::hear(const JobProgress& progress, double now_s, WorkerId id) {
    WorkerState& worker = workers_.at(id);
    if (worker.lost || !table_.is_sent(progress.job, id)) return;
    worker.last_news_s = now_s;
    if (progress.phase == FlightPhase::compiling || progress.phase == FlightPhase::compiled) {
        return note_compile(worker, progress, now_s);
    }
    if (progress.phase == FlightPhase::refused) {
        land(worker, progress.job, now_s);
        return end_stranded(worker);
    }
    Flight& flight = worker.flights[progress.job];
    flight = {progress, now_s, options_.build_timeout_s, HUGE_VAL, flight.has_run, flight.compiles, now_s};
    flight.progress.device = worker.device_positions.at(progress.device);
    if (progress.phase == FlightPhase::running) {
        const double own = entries_[progress.job].timeout_s;
        flight.limit_s = own > 0 ? own : options_.timeout_s;
        if (!std::exchange(flight.has_run, true)) ++report_.jobs[progress.job].attempts;
        ++worker.jobs_started;
    }
    // The workers share the devices' time.
    if (flight.limit_s > 0) {
        flight.deadline_s = now_s + flight.limit_s * double(workers_.size()) + allowance_s(progress.kernels);
    }
}

void Referee::hear(JobEnd end_message, double now_s, WorkerId id) {
    WorkerState& worker = workers_.at(id);
    if (worker.lost || !table_.is_sent(end_message.job, id)) return;
    worker.last_news_s = now_s;
    Outcome& outcome = end_message.outcome;
    if (outcome.device) outcome.device = worker.device_positions.at(*outcome.device);
    for (PartRun& part : outcome.parts) part.device = worker.device_positions.at(part.device);
    if (outcome.device_lost && outcome.device) {
        worker.lost = std::move(end_message);
        return;
    }
    if (!outcome.predicted.empty()) {
        const auto predicted = std::exchange(outcome.predicted, decltype(outcome.predicted)(report_.devices.size()));
        for (std::size_t device = 0; device < predicted.size(); ++device) {
            outcome.predicted[worker.device_positions.at(device)] = predicted[device];
        }
    }
    land(worker, end_message.job, now_s);
    idle_deaths_ = stalls_ = 0;
    if (window_ < max_jobs_in_worker) ++window_;
    if (outcome.device_lost || (outcome.status == Status::skipped && !worker.stranded.empty())) {
        worker.stranded.push_back(std::move(end_message));
    } else {
        end(std::move(end_message));
    }
    end_stranded(worker);
}

void Referee::end_stranded(WorkerState& worker) {
    if (!worker.flights.empty()) return;
    for (JobEnd& result : std::exchange(worker.stranded, {})) end(std::move(result));
}

void Referee::end(JobEnd result) {
    Outcome& outcome = result.outcome;
    if (outcome.device && !options_.pool.dry_run) {
        outcome.start_s = std::max(0.0, outcome.start_s - origin_s_.value_or(0));
        outcome.end_s = std::max(0.0, outcome.end_s - origin_s_.value_or(0));
        for (PartRun& part : outcome.parts) {
            part.start_s -= origin_s_.value_or(0);
            part.end_s -= origin_s_.value_or(0);
        }
    }
    if (options_.pool.fail_fast && (outcome.status == Status::failed || outcome.status == Status::timeout))
        stopping_ = true;
    table_.end(std::move(result));
}

void Referee::fail(const Flight& flight, Status status, std::string error, double now_s) {
    end({flight.progress.job,
         {.status = status,
          .error = std::move(error),
          .device = flight.progress.device,
          .lane = flight.progress.lane,
          .start_s = flight.start_s,
          .end_s = now_s}});
}

std::vector<JobProgress> Referee::flights(double now_s) const {
    std::vector<JobProgress> all;
    all.reserve(worker_.flights.size());
    for (const auto& [id, worker] : workers_) {
        for (const auto& [job, flight] : worker.flights) {
            all.push_back(flight.progress);
            all.back().elapsed_s = now_s - flight.start_s;
        }
    }
    return all;
}

double Referee::deadline_of(const Flight& flight) const {
    if (flight.compiles == 0) return flight.deadline_s;
    return options_.build_timeout_s > 0 ? flight.compiling_since_s + options_.build_timeout_s : HUGE_VAL;
}

double Referee::next_deadline_s() const {
    double next = HUGE_VAL;
    for (const auto& [id, worker] : workers_) {
        for (const auto& [job, flight] : worker.flights) next = std::min(next, deadline_of(flight));
    }
    return next;
}

/// The jobs that may have held this one up, and itself. A driver may compile only one program at a time.
std::vector<Referee::Flight> Referee::rivals_of(const WorkerState& worker, const Flight& flight) {
    std::vector<Flight> rivals;
    for (const auto& [job, other] : worker.flights) {
        const bool rival = flight.progress.phase == FlightPhase::building
                               ? other.is_compiling()
                               : other.progress.device == flight.progress.device || other.compiles > 0;
        if (rival) rivals.push_back(other);
    }
    return rivals;
}

bool Referee::must_stop_worker(double now_s, WorkerId id) {
    WorkerState& worker = workers_.at(id);
    if (worker.lost || worker.stuck_device) return true;
    for (auto& [job, flight] : worker.flights) {
        if (now_s < deadline_of(flight)) continue;
        // One that has its device to itself by now gets its full time alone here, which is cheaper than a new start.
        const auto landing = worker.last_landing_s.find(flight.progress.device);
        if (landing != worker.last_landing_s.end() && flight.compiles == 0 && rivals_of(worker, flight).size() == 1) {
            flight.deadline_s = landing->second + flight.limit_s;
            if (now_s < flight.deadline_s) continue;
        }
        worker.overdue = job;
        return true;
    }
    return false;
}

void Referee::restart_clocks(double now_s) {
    stall_check_s_ = now_s + patience_s();
    for (auto& [id, worker] : workers_) {
        for (auto& [job, flight] : worker.flights) {
            flight.deadline_s = std::max(flight.deadline_s, now_s + flight.limit_s);
            flight.compiling_since_s = now_s;
        }
    }
}

void Referee::suspect(const std::vector<Flight>& flights) {
    for (auto flight = flights.rbegin(); flight != flights.rend(); ++flight) {
        suspects_.push_front({flight->progress.job, report_.devices[flight->progress.device].id});
    }
}

void Referee::judge_overdue(const WorkerState& worker, const Flight& flight, double now_s) {
    const std::string device = report_.devices[flight.progress.device].id;
    if (const auto rivals = rivals_of(worker, flight); rivals.size() > 1) return suspect(rivals);
    if (!flight.is_compiling()) return fail(flight, Status::timeout, describe_timeout(flight.limit_s, device), now_s);
    bad_builds_.push_back({flight.progress.program, device,
                           fmt::format("the compiler did not finish within {}: simplify the program, or raise "
                                       "--build-timeout",
                                       format_seconds(options_.build_timeout_s))});
}

void Referee::judge_crash(WorkerState& worker, WorkerExit exit, double now_s) {
    const bool lost = worker.lost.has_value();
    std::vector<Flight> flights;
    for (auto& [job, flight] : worker.flights) {
        if (lost && flight.progress.is_split) flight.progress.device = *worker.lost->outcome.device;
        if (!lost || flight.progress.device == worker.lost->outcome.device) flights.push_back(flight);
    }
    if (flights.empty()) return worker.id == current_worker ? judge_idle_death(exit) : void();
    const Flight& flight = flights[0];
    // A job that ran earlier in this worker may have left the damage, so then it takes a second death.
    const bool guilty = flights.size() == 1 && flight.progress.job == worker.on_trial &&
                        (worker.trial_came_first || ++deaths_on_trial_[flight.progress.job] > 1);
    if (!guilty) return suspect(flights);

    const std::string device = report_.devices[flight.progress.device].id;
    if (flight.progress.phase == FlightPhase::building) {
        const std::string how = lost ? worker.lost->outcome.error : describe_exit(exit);
        bad_builds_.push_back({flight.progress.program, device, fmt::format("the compiler crashed ({})", how)});
    } else {
        fail(flight, Status::failed,
             lost ? describe_lost_device(device, worker.lost->outcome.error) : describe_crash(exit, device), now_s);
    }
}

/// Either the driver is broken, or preparing one of the jobs is fatal. Sending them one by one tells which.
void Referee::judge_idle_death(WorkerExit exit) {
    const std::string how = worker_.lost ? worker_.lost->outcome.error : describe_exit(exit);
    const bool guilty =
        worker_.on_trial && worker_.trial_came_first && table_.is_sent(*worker_.on_trial) && table_.sent() == 1;
    if (guilty) {
        end({*worker_.on_trial,
             {Status::failed, fmt::format("the process that runs the jobs died twice before this "
                                          "one could start ({})",
                                          how)}});
    }
    table_.forget_worker();
    if (++idle_deaths_ >= max_idle_deaths) {
        return give_up(
            fmt::format("the process that runs the jobs keeps dying with no job in flight ({}): check the "
                        "OpenCL drivers with clinfo, or leave a device out with --devices",
                        how));
    }
    if (!worker_.ready || options_.pool.dry_run) return;
    window_ = 1;
    if (const auto job = table_.first_waiting()) suspects_.push_front({*job, ""});
}

void Referee::worker_ended(WorkerExit exit, double now_s, WorkerId id) {
    WorkerState& worker = workers_.at(id);
    if (!options_.pool.dry_run && id == current_worker) window_ = std::min(window_, window_after_death);
    if (worker.lost || (!worker.overdue && !worker.stuck_device)) {
        judge_crash(worker, exit, now_s);
    } else if (worker.stuck_device) {
        std::vector<Flight> stuck;
        for (const auto& [job, flight] : worker.flights) {
            if (flight.progress.device == worker.stuck_device) stuck.push_back(flight);
        }
        suspect(stuck);
    } else if (const auto flight = worker.flights.find(*worker.overdue);
               flight != worker.flights.end() && now_s >= deadline_of(flight->second)) {
        judge_overdue(worker, flight->second, now_s);
    }
    table_.forget_worker(id);
    worker = {};
    if (id != current_worker) workers_.erase(id);
}

void Referee::give_up(const std::string& reason) {
    has_given_up_ = true;
    while (const auto job = table_.first_waiting()) end({*job, {Status::failed, reason}});
}

}  // namespace pdlb::core
