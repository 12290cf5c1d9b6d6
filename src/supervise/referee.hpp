#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "supervise/job_table.hpp"
#include "supervise/verdicts.hpp"

namespace pdlb::core {

/// The most jobs that a worker holds, and so the most that its policy sees at once.
constexpr std::size_t max_jobs_in_worker = 16384;

struct SupervisorOptions {
    PoolOptions pool;
    double timeout_s = 0;  ///< For jobs with none of their own. Zero for none.
    double build_timeout_s = 300;
};

/// Decides what each worker is given, when it must be stopped, and who is to blame when it dies. It has no process,
/// thread or clock of its own.
///
/// No job is blamed for what happened in company. The jobs that were in flight become suspects, and each is tried
/// alone, on the device where it was, before the pool goes on.
///
/// A job that far outlasts its prediction may be endless, or only long. So it is not stopped: if it holds up others,
/// its worker goes on with it in the background, and a new worker takes the rest. stalls.cpp has those rules.
class Referee {
public:
    /// All four must outlive this.
    Referee(const std::vector<JobEntry>& entries, const SupervisorOptions& options, JobTable& table, RunReport& report);

    /// The position in the report of the device with this id, which is added if it is not there.
    std::size_t device_position(const std::string& id);
    const std::vector<BadBuild>& bad_builds() const { return bad_builds_; }
    bool has_work() const {
        return table_.sent() + table_.in_background() > 0 || (table_.unfinished() > 0 && !stopping_);
    }
    bool was_ever_ready() const { return was_ever_ready_; }
    /// Whether no more jobs start, since one has failed.
    bool is_stopping() const { return stopping_; }
    bool has_given_up() const { return has_given_up_; }
    /// The jobs that are being built or run, with their devices' positions in the report.
    std::vector<JobProgress> flights(double now_s) const;

    void stop() { stopping_ = true; }
    /// The time from which jobs' times count. Unless it is set, it is that of the first submission.
    void set_origin(double origin_s) { origin_s_ = origin_s; }

    /// What to send the worker now, if anything.
    std::optional<JobBatch> next_batch();

    void hear(const WorkerReady& ready);
    void hear(const BatchSubmitted& submitted);
    void hear(const JobProgress& progress, double now_s, WorkerId id = current_worker);
    void hear(JobEnd end, double now_s, WorkerId id = current_worker);

    /// When to ask `must_stop_worker` again, if no message comes first. Infinite if never.
    double next_deadline_s() const;
    bool must_stop_worker(double now_s, WorkerId id = current_worker);
    /// For when time has passed with the worker suspended.
    void restart_clocks(double now_s);

    /// Jobs that a worker holds up, and is to be asked for one by one. Each stands before those that it needs.
    struct Stall {
        WorkerId worker = current_worker;
        std::vector<JobIndex> jobs;
    };
    /// When `find_stall` is next due. Infinite if never.
    double next_stall_check_s() const;
    /// It may find instead that a worker must be stopped.
    std::optional<Stall> find_stall(double now_s);
    /// For the current worker, once it has answered for its stall. Returns its new id.
    WorkerId move_to_background();
    bool has_jobs(WorkerId id) const;
    /// The current worker could not open the devices beside those in the background, and has run nothing.
    void forbid_background();

    /// Call once all that the worker sent has been heard.
    void worker_ended(WorkerExit exit, double now_s, WorkerId id = current_worker);
    /// Fails every job that has not ended. There must be no worker.
    void give_up(const std::string& reason);

private:
    struct Flight {
        JobProgress progress;  // With its device's position in the report.
        double start_s = 0;
        double limit_s = 0;
        double deadline_s = HUGE_VAL;
        bool has_run = false;
        unsigned compiles = 0;  // Under way, for first launches. Its own clock stands still meanwhile.
        double compiling_since_s = 0;
        double compiled_s = 0;

        bool is_compiling() const { return compiles > 0 || progress.phase == JobProgress::Phase::building; }
    };

    struct Suspect {
        JobIndex job = 0;
        std::string device;
    };

    /// What lasts only as long as one worker.
    struct WorkerState {
        WorkerId id = current_worker;
        bool ready = false;
        std::vector<std::size_t> device_positions;
        std::map<JobIndex, Flight> flights;
        std::map<std::size_t, double> last_landing_s;  // By device. A compile on another device counts.
        double last_compile_s = 0;                     // When the last one for a first launch ended.
        double last_news_s = 0;
        std::size_t jobs_started = 0;
        std::optional<JobIndex> on_trial;
        bool trial_came_first = false;
        std::optional<JobIndex> overdue;
        std::optional<std::size_t> stuck_device;  // Its jobs hang together, and are to be tried alone.
        std::optional<JobEnd> lost;               // The first job to lose its device. Nothing after it is believed.
        /// Jobs that were left with no device, and those skipped since. If a job in flight lost that device, they get
        /// a new worker; if none did, the device never opened, and these are their ends.
        std::vector<JobEnd> stranded;
    };

    void land(WorkerState& worker, JobIndex job, double now_s);
    void note_compile(WorkerState& worker, const JobProgress& progress, double now_s);
    void end(JobEnd result);
    void end_stranded(WorkerState& worker);
    void fail(const Flight& flight, Status status, std::string error, double now_s);
    double deadline_of(const Flight& flight) const;
    static std::vector<Flight> rivals_of(const WorkerState& worker, const Flight& flight);
    void suspect(const std::vector<Flight>& flights);
    void judge_overdue(const WorkerState& worker, const Flight& flight, double now_s);
    void judge_crash(WorkerState& worker, WorkerExit exit, double now_s);
    void judge_idle_death(WorkerExit exit);

    double patience_s() const;
    void note_duration(const Flight& flight, double now_s);
    bool is_overrunning(const Flight& flight, double now_s) const;
    std::optional<std::size_t> stuck_device(const WorkerState& worker, double now_s) const;
    bool has_room_for_background() const;
    bool holds_up_a_job(const WorkerState& worker) const;
    std::vector<JobIndex> jobs_to_move(const WorkerState& worker) const;

    const std::vector<JobEntry>& entries_;
    const SupervisorOptions& options_;
    JobTable& table_;
    RunReport& report_;
    std::map<WorkerId, WorkerState> workers_;
    WorkerState& worker_ = workers_[current_worker];
    std::deque<Suspect> suspects_;
    std::map<JobIndex, unsigned> deaths_on_trial_;
    std::vector<BadBuild> bad_builds_;
    std::size_t window_;
    std::optional<double> origin_s_;
    unsigned idle_deaths_ = 0;  // In a row.
    WorkerId last_background_ = current_worker;
    bool allows_background_ = true;
    double stall_check_s_ = 0;
    unsigned stalls_ = 0;           // Since a job last ended.
    double longest_overrun_s_ = 0;  // Of the jobs that ended, far later than predicted.
    bool was_ever_ready_ = false;
    bool stopping_ = false;
    bool has_given_up_ = false;
};

}  // namespace pdlb::core
