#pragma once

#include <map>
#include <mutex>
#include <span>
#include <variant>

#include "base/wakeup.hpp"
#include "report/run_report.hpp"
#include "supervise/progress_meter.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::core {

/// Gives a job file's jobs to a WorkerExecutor, and fills in the report as they end. It belongs to one thread, which
/// calls `take_news` whenever `descriptor` is readable.
class FileRun {
public:
    /// Hears of each job that ends, unless it is cancelled. The record is null unless the job was done.
    using Listener = std::function<void(JobIndex, const JobRecord*)>;

    /// The file and the report must outlive this.
    FileRun(const JobFile& file, WorkerOptions options, RunReport& report, Listener on_end, Warn warn);

    WorkerExecutor& executor() { return executor_; }
    const WorkerStatus& status() const { return status_; }

    /// For when the file's entries have grown.
    void note_new_entries();
    /// For a job that was done earlier, or has ended in another process.
    void set_ended(JobIndex job, Outcome outcome, FileResult result);
    /// The position in the report of the device with this id, which is added if it is not there. Not while `opening`.
    std::size_t device_position(const std::string& id);
    /// The time from which jobs' times count. Unless it is set, it is when the first jobs could start.
    void set_origin(double origin_s) { origin_s_ = origin_s; }

    /// Submits those of the jobs that have not ended, and any that has but whose unsaved buffers those start from. Each
    /// must stand behind those that it needs, unless they came earlier; and a job must come together with those that
    /// start from its buffers.
    void submit(std::span<const JobIndex> jobs);
    /// Undoes `submit` for each group that no other job needs, unless some of it has started. Returns which.
    std::vector<bool> withdraw(const std::vector<std::vector<JobIndex>>& groups);

    int descriptor() const { return wakeup_.descriptor(); }
    /// Throws InputError if the first worker has refused the options, or found no device.
    void take_news();

    /// True until the jobs have ended and the first worker has answered.
    bool has_work() const { return unfinished_ > 0 || status_.phase == WorkerStatus::Phase::opening; }
    /// Whether no more jobs start, since one has failed.
    bool is_stopping() const { return is_stopping_; }
    bool has_ended(JobIndex job) const { return jobs_[job].has_ended; }
    /// The number of unfinished jobs that follow no other.
    std::size_t unfinished_roots() const { return unfinished_roots_; }
    std::vector<RunningJob> running() const;
    /// The predicted seconds of the unfinished jobs that are not running, as far as they are known.
    std::vector<std::pair<JobIndex, double>> estimates();

private:
    struct Job {
        JobHandle handle;          // While it is unfinished.
        std::size_t position = 0;  // In the batch that is being submitted.
        bool has_ended = false;
        bool is_root = false;
    };

    struct Started {
        JobIndex job = 0;
        JobStart start;
        double at_s = 0;
        bool has_run = false;
    };
    struct Ended {
        JobIndex job = 0;
        Outcome outcome;
        std::shared_ptr<FileJob> file_job;
    };
    using Event = std::variant<Started, Ended, std::string>;

    WorkerOptions with_callbacks(WorkerOptions options);
    void post(Event event);
    Submission submission_of(JobIndex job);
    void forget(JobIndex job);
    void hear(Started started);
    void hear(Ended ended);
    void hear(const std::string& warning) { warn_(warning); }

    const JobFile& file_;
    const std::shared_ptr<const JobFile> header_ = header_of(file_);
    const bool fails_fast_;
    RunReport& report_;
    Listener on_end_;
    Warn warn_;
    std::vector<Job> jobs_;
    std::map<JobIndex, std::vector<Product>> products_;  // Of the jobs that have ended elsewhere.
    std::map<JobIndex, Started> running_;
    std::size_t unfinished_ = 0;
    std::size_t unfinished_roots_ = 0;
    JobIndex first_unfinished_ = 0;  // None is before it.
    WorkerStatus status_;
    std::optional<double> origin_s_;
    bool is_stopping_ = false;

    std::mutex mutex_;
    std::vector<Event> events_;
    std::atomic<double> opened_s_ = 0;
    double first_submitted_s_ = 0;
    Wakeup wakeup_;
    WorkerExecutor executor_;  // Its threads use the members just above.
};

}  // namespace pdlb::core
