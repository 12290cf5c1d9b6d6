#pragma once

#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "worker/failure_messages.hpp"
#include "worker/worker_options.hpp"

namespace pdlb::worker {

/// The most jobs that a worker holds, and so the most that its policy sees at once.
constexpr std::size_t max_jobs_in_worker = 16384;

/// Each worker process has its own. The *current* worker is given the jobs; *background* workers only finish theirs.
/// The *private* worker is given one job at a time.
using WorkerId = unsigned;

/// Decides which ready jobs each worker is given, when a worker must be stopped, and which job is at fault when one
/// dies. It has no process, thread or clock of its own.
///
/// A crash among several jobs is retried in isolation: each job that was in flight is a *suspect*, and runs alone, on
/// the device where it was, before the others go on. Only a job that crashes alone fails.
///
/// A job that far outlasts its prediction may be endless, or only long, so it is not stopped. If it holds up others,
/// its worker goes on with it in the background, and a new worker takes the rest. overruns.cpp has those rules.
///
/// A job whose kernel cannot be guarded could overwrite other jobs' memory, so it runs in the private worker.
class RecoveryPolicy {
public:
    struct Assignment {
        runtime::JobId job = 0;
        WorkerId worker = 0;
        std::string device;  ///< Empty for any.
    };
    /// The worker that a job must go to. None if the job is not ready after all, and will be added again; or if it has
    /// just been made private.
    using Placement = std::function<std::optional<WorkerId>(runtime::JobId)>;

    /// The options must outlive this.
    explicit RecoveryPolicy(const WorkerOptions& options);

    /// For a job that is ready. A timeout of zero means none.
    void add(runtime::JobId job, double timeout_s) { waiting_.emplace(job, timeout_s); }
    /// For a job that no worker has.
    void remove(runtime::JobId job);
    /// From now on, the job goes only to the private worker.
    void make_private(runtime::JobId job) { private_jobs_.insert(job); }
    /// What to send now.
    std::vector<Assignment> assign(const Placement& place);
    /// The worker has given up this job, which waits again.
    void take_back(WorkerId id, runtime::JobId job) { waiting_.insert(workers_.at(id).jobs.extract(job)); }
    /// The jobs that have ended since the last call.
    std::vector<JobEnd> take_ends() { return std::exchange(ends_, {}); }

    WorkerId current() const { return current_; }
    /// The worker that a job would go to, if its data were nowhere yet. None for a private job with no worker.
    std::optional<WorkerId> home_of(runtime::JobId job) const { return is_private(job) ? private_ : current_; }
    bool is_private(runtime::JobId job) const { return private_jobs_.contains(job); }
    std::optional<WorkerId> private_worker() const { return private_; }
    /// Whether it is the private worker, or has been.
    bool takes_private_jobs(WorkerId id) const { return workers_.at(id).is_private; }
    bool lacks_private_worker() const { return !private_ && !waiting_private_.empty(); }
    WorkerId add_private_worker();
    /// It finishes its job in the background.
    void retire_private_worker() { private_.reset(); }
    bool has_waiting() const { return !waiting_.empty() || !waiting_private_.empty(); }
    bool is_waiting(runtime::JobId job) const { return waiting_.contains(job) || waiting_private_.contains(job); }
    std::optional<WorkerId> worker_of(runtime::JobId job) const;
    bool has_jobs(WorkerId id) const { return !workers_.at(id).jobs.empty(); }
    std::vector<runtime::JobId> jobs_of(WorkerId id) const;
    const std::vector<DeviceInfo>& devices() const { return devices_; }
    const std::vector<BadBuild>& bad_builds() const { return bad_builds_; }
    /// Why it last had to fail jobs because workers kept dying. Empty if it never has.
    const std::string& reason_to_give_up() const { return reason_to_give_up_; }

    /// Of the current worker. Devices in all later calls are positions among the first worker's.
    void handle(const WorkerReady& ready);
    /// For when they are known before any worker has started.
    void set_devices(std::vector<DeviceInfo> devices) { devices_ = std::move(devices); }
    /// False if the message is implausible.
    bool handle(const JobProgress& progress, double now_s, WorkerId id);
    void handle(JobEnd end, double now_s, WorkerId id);
    /// The job waits for its client's code now and then, so a long silence does not mean that it hangs.
    void note_interactive(runtime::JobId job, WorkerId id);

    /// When to ask `must_stop_worker` again, if no message comes first. Infinite if never.
    double next_deadline_s() const;
    bool must_stop_worker(double now_s, WorkerId id);
    /// For when time has passed with the workers suspended.
    void restart_clocks(double now_s);

    /// Jobs that wait behind one that has overrun, and that their worker is to be asked for.
    struct Stall {
        WorkerId worker = 0;
        std::vector<runtime::JobId> jobs;
    };
    /// When `find_stall` is next due. Infinite if never.
    double next_stall_check_s() const;
    /// It may find instead that a worker must be stopped.
    std::optional<Stall> find_stall(double now_s);
    /// For the current worker, once it has answered for its stall.
    void move_to_background();
    /// For when a worker cannot open the devices beside those in the background.
    void forbid_background() { allows_background_ = false; }

    /// Call once all the worker's messages have been handled.
    void worker_ended(ProcessExit exit, double now_s, WorkerId id);
    /// For a worker whose exit no job caused. Its jobs wait again.
    void forget_worker(WorkerId id);
    /// Ends every job that no worker has.
    void end_waiting(Status status, const std::string& error);
    void end_waiting(runtime::JobId job, Outcome outcome);
    void fail_private_jobs(const std::string& error);
    void give_up(const std::string& reason);

private:
    struct InFlight {
        runtime::JobId job = 0;
        runtime::JobStart start;
        Digest program;
        double start_s = 0;
        double limit_s = 0;
        double deadline_s = HUGE_VAL;
        unsigned compiles = 0;  // Under way, for first launches. Its timeout is paused meanwhile.
        double compiling_since_s = 0;
        double compiled_s = 0;
        bool is_interactive = false;

        bool is_building() const { return start.phase == runtime::JobStart::Phase::building; }
        bool is_compiling() const { return compiles > 0 || is_building(); }
    };

    struct Suspect {
        runtime::JobId job = 0;
        std::string device;
    };

    /// Each job with its timeout.
    using Jobs = std::map<runtime::JobId, double>;

    struct WorkerState {
        bool ready = false;
        bool is_private = false;
        Jobs jobs;
        std::map<runtime::JobId, InFlight> in_flight;
        std::map<std::size_t, double> last_end_s;  // By device. A compile on another device counts.
        double last_compile_s = 0;                 // When the last one for a first launch ended.
        double last_message_s = 0;
        std::size_t jobs_started = 0;
        std::optional<runtime::JobId> isolated;  // The suspect that runs alone.
        bool isolated_came_first = false;
        std::optional<runtime::JobId> overdue;
        std::optional<std::size_t> stuck_device;  // Its jobs hang together, and are to be retried in isolation.
        std::optional<JobEnd> lost;               // The first job to lose its device. Later results are not trusted.
        /// Jobs that were left with no device. If a job in flight lost that device, they get a new worker; if none did,
        /// the device never opened, and these are their ends.
        std::vector<JobEnd> stranded;
    };

    bool assign(runtime::JobId job, std::string device, const Placement& place, std::vector<Assignment>& assignments);
    void assign_private(const Placement& place, std::vector<Assignment>& assignments);
    void assign_current(const Placement& place, std::vector<Assignment>& assignments);
    std::size_t workers_sharing_with(WorkerId id) const;
    void leave_device(WorkerState& worker, runtime::JobId job, double now_s);
    void note_compile(WorkerState& worker, const JobProgress& progress, double now_s);
    void end(WorkerState& worker, JobEnd result);
    void end_stranded(WorkerState& worker);
    void fail(WorkerState& worker, const InFlight& job, Status status, std::string error, double now_s);
    double deadline_of(const InFlight& job) const;
    static std::vector<InFlight> contenders_of(const WorkerState& worker, const InFlight& job);
    void suspect(const std::vector<InFlight>& jobs);
    void explain_overdue(WorkerState& worker, const InFlight& job, double now_s);
    void explain_crash(WorkerId id, ProcessExit exit, double now_s);
    void explain_idle_death(WorkerState& worker, ProcessExit exit);

    double overrun_threshold_s() const;
    void note_duration(const InFlight& job, double now_s);
    bool is_overrunning(const InFlight& job, double now_s) const;
    std::optional<std::size_t> stuck_device(const WorkerState& worker, double now_s) const;
    bool has_room_for_background() const;

    const WorkerOptions& options_;
    std::vector<DeviceInfo> devices_;
    Jobs waiting_;
    Jobs waiting_private_;
    std::set<runtime::JobId> private_jobs_;
    WorkerId current_ = 0;
    std::optional<WorkerId> private_;
    WorkerId last_id_ = 0;
    std::map<WorkerId, WorkerState> workers_;
    std::vector<JobEnd> ends_;
    std::deque<Suspect> suspects_;
    std::map<runtime::JobId, unsigned> deaths_in_isolation_;
    std::vector<BadBuild> bad_builds_;
    std::size_t window_;
    unsigned idle_deaths_ = 0;  // In a row.
    std::string reason_to_give_up_;
    bool allows_background_ = true;
    double stall_check_s_ = 0;
    unsigned stalls_ = 0;           // Since a job last ended.
    double longest_overrun_s_ = 0;  // Of the jobs that ended, far later than predicted.
};

}  // namespace pdlb::worker
