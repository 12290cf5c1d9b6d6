// The recovery policy's rules for jobs that far outlast their predictions, and so may never end.

#include <algorithm>
#include <set>

#include "schedule/task.hpp"
#include "worker/recovery_policy.hpp"

namespace pdlb::worker {
namespace {

constexpr double between_stall_checks_s = 0.25;
/// A worker in which a job starts or ends within this time is making progress.
constexpr double least_silence_s = 1;
/// This much time is not worth another process: it may be waited for, or lost in a restart.
constexpr double negligible_s = 10;
constexpr std::size_t max_background_workers = 8;
/// A new worker knows nothing of the others' memory, so they may hold at most the memory divided by this.
constexpr std::size_t background_memory_divisor = 4;

}  // namespace

/// It grows while the evidence is that this pool's jobs are long, and not endless.
double RecoveryPolicy::overrun_threshold_s() const {
    return std::max(std::ldexp(schedule::least_overrun_s, int(stalls_)), 2 * longest_overrun_s_);
}

void RecoveryPolicy::note_duration(const InFlight& job, double now_s) {
    const double seconds = now_s - std::max(job.start_s, job.compiled_s);
    if (!job.is_building() && seconds > schedule::overrun_factor * job.start.predicted_s)
        longest_overrun_s_ = std::max(longest_overrun_s_, seconds);
}

/// A job that will soon time out is left alone.
bool RecoveryPolicy::is_overrunning(const InFlight& job, double now_s) const {
    const double seconds = now_s - std::max(job.start_s, job.compiled_s);
    return !job.is_compiling() && job.deadline_s > now_s + negligible_s &&
           seconds >= std::max(overrun_threshold_s(), schedule::overrun_factor * job.start.predicted_s);
}

/// A device on which several jobs hang. One of them may keep the others from running, and only trying each alone tells
/// which. That stops the worker, so it is done only while little is lost.
std::optional<std::size_t> RecoveryPolicy::stuck_device(const WorkerState& worker, double now_s) const {
    std::map<std::size_t, unsigned> jobs;
    std::map<std::size_t, double> last_change_s = worker.last_end_s;
    std::set<std::size_t> overrun;
    double oldest_s = 0;
    double wait_s = overrun_threshold_s();
    for (const auto& [key, job] : worker.in_flight) {
        if (job.is_interactive) return std::nullopt;
        const std::size_t device = job.start.device;
        oldest_s = std::max(oldest_s, now_s - job.start_s);
        if (job.is_building()) continue;
        ++jobs[device];
        last_change_s[device] = std::max({last_change_s[device], job.start_s, worker.last_compile_s});
        if (is_overrunning(job, now_s)) overrun.insert(device);
        // A first launch that finds the device full looks like one that is being compiled.
        if (job.compiles > 0) wait_s = std::max(wait_s, negligible_s);
    }
    for (const std::size_t device : overrun) {
        const bool is_stuck = jobs[device] > 1 && now_s - last_change_s[device] >= wait_s;
        if (is_stuck && oldest_s <= 2 * wait_s + 2 * negligible_s) return device;
    }
    return std::nullopt;
}

bool RecoveryPolicy::has_room_for_background() const {
    std::size_t held = 0;
    std::size_t limit = options_.executor.memory_bytes.value_or(SIZE_MAX);
    for (const auto& [id, worker] : workers_) {
        for (const auto& [key, job] : worker.in_flight) {
            held += job.start.memory;
            limit = std::min(limit, devices_[job.start.device].memory_bytes);
        }
    }
    return allows_background_ && workers_.size() <= max_background_workers && held <= limit / background_memory_divisor;
}

double RecoveryPolicy::next_stall_check_s() const {
    const auto is_busy = [](const auto& entry) { return !entry.second.in_flight.empty(); };
    return std::ranges::any_of(workers_, is_busy) ? stall_check_s_ : HUGE_VAL;
}

std::optional<RecoveryPolicy::Stall> RecoveryPolicy::find_stall(double now_s) {
    if (now_s < next_stall_check_s()) return std::nullopt;
    stall_check_s_ = now_s + between_stall_checks_s;
    for (auto& [id, worker] : workers_) {
        const auto overruns = [&](const auto& entry) { return is_overrunning(entry.second, now_s); };
        if (std::ranges::none_of(worker.in_flight, overruns)) continue;
        worker.stuck_device = stuck_device(worker, now_s);
        if (worker.stuck_device || now_s - worker.last_message_s < least_silence_s) continue;
        if (id == private_ && !waiting_private_.empty() && has_room_for_background()) retire_private_worker();
        if (id == current_ && !has_room_for_background()) continue;
        Stall stall{id};
        for (const auto& [job, timeout_s] : worker.jobs) {
            if (!worker.in_flight.contains(job)) stall.jobs.push_back(job);
        }
        if (!stall.jobs.empty() || (id == current_ && !waiting_.empty())) return stall;
    }
    return std::nullopt;
}

void RecoveryPolicy::move_to_background() {
    workers_.try_emplace(current_ = ++last_id_);
    ++stalls_;
    // One more worker now shares the devices' time.
    for (auto& [id, worker] : workers_) {
        for (auto& [key, job] : worker.in_flight) job.deadline_s += job.limit_s;
    }
}

}  // namespace pdlb::worker
