#pragma once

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
class Referee {
public:
    /// All four must outlive this.
    Referee(const std::vector<JobEntry>& entries, const SupervisorOptions& options, JobTable& table, RunReport& report);

    /// The position in the report of the device with this id, which is added if it is not there.
    std::size_t device_position(const std::string& id);
    const std::vector<BadBuild>& bad_builds() const { return bad_builds_; }
    bool has_work() const { return table_.sent() > 0 || (table_.unfinished() > 0 && !stopping_); }
    bool was_ever_ready() const { return was_ever_ready_; }
    /// Whether no more jobs start, since one has failed.
    bool is_stopping() const { return stopping_; }
    bool has_given_up() const { return has_given_up_; }
    /// The jobs that are being built or run, with their devices' positions in the report.
    std::vector<JobProgress> flights() const;

    void stop() { stopping_ = true; }
    /// The time from which jobs' times count. Unless it is set, it is that of the first submission.
    void set_origin(double origin_s) { origin_s_ = origin_s; }

    /// What to send the worker now, if anything.
    std::optional<JobBatch> next_batch();

    void hear(const WorkerReady& ready);
    void hear(const BatchSubmitted& submitted);
    void hear(const JobProgress& progress, double now_s);
    void hear(JobEnd end, double now_s);

    /// When to ask `must_stop_worker` again, if no message comes first. Infinite if never.
    double next_deadline_s() const;
    bool must_stop_worker(double now_s);
    /// For when time has passed with the worker suspended.
    void restart_clocks(double now_s);

    /// Call once all that the worker sent has been heard.
    void worker_ended(WorkerExit exit, double now_s);
    /// Fails every job that has not ended. There must be no worker.
    void give_up(const std::string& reason);

private:
    struct Flight {
        JobProgress progress;  // With its device's position in the report.
        double start_s = 0;
        double limit_s = 0;
        double deadline_s = 0;
        bool has_run = false;
    };

    struct Suspect {
        JobIndex job = 0;
        std::string device;
    };

    /// What lasts only as long as one worker.
    struct WorkerState {
        bool ready = false;
        std::vector<std::size_t> device_positions;
        std::map<JobIndex, Flight> flights;
        std::map<std::size_t, double> last_landing_s;  // By device.
        std::size_t jobs_started = 0;
        std::optional<JobIndex> on_trial;
        bool trial_came_first = false;
        std::optional<JobIndex> overdue;
        std::optional<JobEnd> lost;  // The first job to lose its device. Nothing after it is believed.
        /// Jobs that were left with no device, and those skipped since. If a job in flight lost that device, they get
        /// a new worker; if none did, the device never opened, and these are their ends.
        std::vector<JobEnd> stranded;
    };

    void land(JobIndex job, double now_s);
    void end(JobEnd result);
    void end_stranded();
    void fail(const Flight& flight, Status status, std::string error, double now_s);
    std::vector<Flight> rivals_of(const Flight& flight) const;
    void suspect(const std::vector<Flight>& flights);
    void judge_overdue(const Flight& flight, double now_s);
    void judge_crash(WorkerExit exit, double now_s);
    void judge_idle_death(WorkerExit exit);

    const std::vector<JobEntry>& entries_;
    const SupervisorOptions& options_;
    JobTable& table_;
    RunReport& report_;
    WorkerState worker_;
    std::deque<Suspect> suspects_;
    std::map<JobIndex, unsigned> deaths_on_trial_;
    std::vector<BadBuild> bad_builds_;
    std::size_t window_;
    std::optional<double> origin_s_;
    unsigned idle_deaths_ = 0;  // In a row.
    bool was_ever_ready_ = false;
    bool stopping_ = false;
    bool has_given_up_ = false;
};

}  // namespace pdlb::core
