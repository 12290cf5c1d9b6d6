// The referee's rules for jobs that far outlast their predictions, and so may never end.

#include <algorithm>
#include <set>

#include "schedule/task.hpp"
#include "supervise/referee.hpp"

namespace pdlb::core {
namespace {

constexpr double between_stall_checks_s = 0.25;
/// A worker in which a job starts or ends within this time is making progress.
constexpr double least_silence_s = 1;
/// So much time is not worth another process: it may be waited for, or lost in a restart.
constexpr double negligible_s = 10;
constexpr std::size_t max_background_workers = 8;
/// A new worker knows nothing of the others' memory, so they may hold only one part in this many.
constexpr std::size_t background_memory_divisor = 4;

}  // namespace

/// It grows while the evidence is that this pool's jobs are long, and not endless.
double Referee::patience_s() const {
    return std::max(std::ldexp(least_overrun_s, int(stalls_)), 2 * longest_overrun_s_);
}

void Referee::note_duration(const Flight& flight, double now_s) {
    const double seconds = now_s - std::max(flight.start_s, flight.compiled_s);
    if (flight.progress.phase == JobProgress::Phase::running &&
        seconds > overrun_factor * flight.progress.predicted_s) {
        longest_overrun_s_ = std::max(longest_overrun_s_, seconds);
    }
}

/// One that its timeout will soon stop is left to that.
bool Referee::is_overrunning(const Flight& flight, double now_s) const {
    const double seconds = now_s - std::max(flight.start_s, flight.compiled_s);
    return !flight.is_compiling() && flight.deadline_s > now_s + negligible_s &&
           seconds >= std::max(patience_s(), overrun_factor * flight.progress.predicted_s);
}

/// A device on which several jobs hang. One of them may keep the others from running, and only trying each alone tells
/// which. That stops the worker, so it is done only while little is lost.
std::optional<std::size_t> Referee::stuck_device(const WorkerState& worker, double now_s) const {
    std::map<std::size_t, unsigned> jobs;
    std::map<std::size_t, double> last_change_s = worker.last_landing_s;
    std::set<std::size_t> overrun;
    double oldest_s = 0;
    double wait_s = patience_s();
    for (const auto& [job, flight] : worker.flights) {
        const std::size_t device = flight.progress.device;
        oldest_s = std::max(oldest_s, now_s - flight.start_s);
        if (flight.progress.phase == JobProgress::Phase::building) continue;
        ++jobs[device];
        last_change_s[device] = std::max({last_change_s[device], flight.start_s, worker.last_compile_s});
        if (is_overrunning(flight, now_s)) overrun.insert(device);
        // A first launch that finds the device full looks like one that is being compiled.
        if (flight.compiles > 0) wait_s = std::max(wait_s, negligible_s);
    }
    for (const std::size_t device : overrun) {
        const bool is_stuck = jobs[device] > 1 && now_s - last_change_s[device] >= wait_s;
        if (is_stuck && oldest_s <= 2 * wait_s + 2 * negligible_s) return device;
    }
    return std::nullopt;
}

bool Referee::has_room_for_background() const {
    std::size_t held = 0;
    std::size_t limit = options_.pool.memory_bytes.value_or(SIZE_MAX);
    for (const auto& [id, worker] : workers_) {
        for (const auto& [job, flight] : worker.flights) {
            held += flight.progress.memory;
            limit = std::min(limit, report_.devices[flight.progress.device].memory_bytes);
        }
    }
    return allows_background_ && workers_.size() <= max_background_workers && held <= limit / background_memory_divisor;
}

bool Referee::holds_up_a_job(const WorkerState& worker) const {
    for (JobIndex job = 0; job < table_.size(); ++job) {
        const bool is_its = table_.is_sent(job, worker.id) || (worker.id == current_worker && table_.is_waiting(job));
        if (is_its && table_.is_ready(job) && !worker.flights.contains(job)) return true;
    }
    return false;
}

/// The jobs in flight stay, and with them those that start from their buffers and need no job that leaves.
std::vector<JobIndex> Referee::jobs_to_move(const WorkerState& worker) const {
    std::set<JobIndex> staying;
    std::vector<JobIndex> leaving;
    const auto stays = [&](JobIndex job) { return staying.contains(job); };
    const auto leaves = [&](JobIndex job) { return table_.is_sent(job, worker.id) && !stays(job); };
    for (JobIndex job = 0; job < table_.size(); ++job) {
        if (!table_.is_sent(job, worker.id)) continue;
        const JobEntry& entry = entries_[job];
        if (worker.flights.contains(job) || (std::ranges::any_of(entry.from, stays, &JobEntry::From::job) &&
                                             std::ranges::none_of(entry.needs, leaves))) {
            staying.insert(job);
        } else {
            leaving.push_back(job);
        }
    }
    std::ranges::reverse(leaving);
    return leaving;
}

double Referee::next_stall_check_s() const {
    const auto is_busy = [](const auto& entry) { return !entry.second.flights.empty(); };
    return !stopping_ && std::ranges::any_of(workers_, is_busy) ? stall_check_s_ : HUGE_VAL;
}

std::optional<Referee::Stall> Referee::find_stall(double now_s) {
    if (now_s < next_stall_check_s()) return std::nullopt;
    stall_check_s_ = now_s + between_stall_checks_s;
    for (auto& [id, worker] : workers_) {
        const auto overruns = [&](const auto& entry) { return is_overrunning(entry.second, now_s); };
        if (std::ranges::none_of(worker.flights, overruns)) continue;
        worker.stuck_device = stuck_device(worker, now_s);
        if (worker.stuck_device || now_s - worker.last_news_s < least_silence_s) continue;
        if ((id != current_worker || has_room_for_background()) && holds_up_a_job(worker)) {
            return Stall{id, jobs_to_move(worker)};
        }
    }
    return std::nullopt;
}

WorkerId Referee::move_to_background() {
    const WorkerId id = ++last_background_;
    table_.move_to_background(id);
    (workers_[id] = std::exchange(worker_, {})).id = id;
    ++stalls_;
    // One more worker now shares the devices' time.
    for (auto& [any, worker] : workers_) {
        for (auto& [job, flight] : worker.flights) flight.deadline_s += flight.limit_s;
    }
    return id;
}

bool Referee::has_jobs(WorkerId id) const {
    if (!workers_.at(id).flights.empty()) return true;
    for (JobIndex job = 0; job < table_.size(); ++job) {
        if (table_.is_sent(job, id)) return true;
    }
    return false;
}

void Referee::forbid_background() {
    allows_background_ = false;
    table_.forget_worker();
    worker_ = {};
}

}  // namespace pdlb::core
