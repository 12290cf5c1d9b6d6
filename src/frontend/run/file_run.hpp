#pragma once

#include <map>
#include <mutex>
#include <span>
#include <variant>

#include "report/progress_meter.hpp"
#include "report/run_report.hpp"
#include "support/wakeup.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::run {

/// Gives a job file's jobs to a WorkerExecutor, and fills in the report as they end. It belongs to one thread, which
/// calls `handle_events` whenever `descriptor` is readable.
class FileRun {
public:
    /// Called for each job that ends, unless it is cancelled. The record is null unless the job was done.
    using Listener = std::function<void(io::JobIndex, const io::JobRecord*)>;

    /// The file and the report must outlive this.
    FileRun(const io::JobFile& file, worker::WorkerOptions options, report::RunReport& report, Listener on_end,
            Warn warn);

    worker::WorkerExecutor& executor() { return executor_; }
    const worker::WorkerStatus& status() const { return status_; }

    /// For when the file's entries have grown.
    void note_new_entries();
    /// For a job that was done earlier, or has ended in another process.
    void set_ended(io::JobIndex job, Outcome outcome, io::FileResult result);
    /// The position in the report of the device with this id, which is added if it is not there. Not while `opening`.
    std::size_t device_position(const std::string& id);
    /// The time from which jobs' times count. Unless it is set, it is when the first jobs could start.
    void set_origin(double origin_s) { origin_s_ = origin_s; }

    /// Submits the jobs that have not ended, and any ended job whose unsaved buffers they need. Each must follow those
    /// that it needs, here or in an earlier call, and come in the same call as those that start from its buffers.
    void submit(std::span<const io::JobIndex> jobs);
    /// Undoes `submit` for each group that no other job needs, unless some of it has started. Returns which.
    std::vector<bool> withdraw(const std::vector<std::vector<io::JobIndex>>& groups);

    int descriptor() const { return wakeup_.descriptor(); }
    /// Throws InputError if the first worker has refused the options, or found no device.
    void handle_events();

    /// True until the jobs have ended and the first worker has answered.
    bool has_work() const { return unfinished_ > 0 || status_.phase == worker::WorkerStatus::Phase::opening; }
    /// Whether no more jobs start, since one has failed.
    bool is_stopping() const { return is_stopping_; }
    bool has_ended(io::JobIndex job) const { return jobs_[job].has_ended; }
    /// The number of unfinished jobs that follow no other.
    std::size_t unfinished_roots() const { return unfinished_roots_; }
    std::vector<report::RunningJob> running() const;
    /// The predicted seconds of the unfinished jobs that are not running, as far as they are known.
    std::vector<std::pair<io::JobIndex, double>> estimates();

private:
    struct Job {
        runtime::JobHandle handle;  // While it is unfinished.
        std::size_t position = 0;   // In the batch that is being submitted.
        bool has_ended = false;
        bool is_root = false;
    };

    struct Started {
        io::JobIndex job = 0;
        runtime::JobStart start;
        double at_s = 0;
        bool has_run = false;
    };
    struct Ended {
        io::JobIndex job = 0;
        Outcome outcome;
        std::shared_ptr<io::FileJob> file_job;
    };
    using Event = std::variant<Started, Ended, std::string>;

    worker::WorkerOptions with_callbacks(worker::WorkerOptions options);
    void post(Event event);
    runtime::Submission submission_of(io::JobIndex job);
    void forget(io::JobIndex job);
    void hear(Started started);
    void hear(Ended ended);
    void hear(const std::string& warning) { warn_(warning); }

    const io::JobFile& file_;
    const std::shared_ptr<const io::JobFile> header_ = io::header_of(file_);
    const bool fails_fast_;
    report::RunReport& report_;
    Listener on_end_;
    Warn warn_;
    std::vector<Job> jobs_;
    std::map<io::JobIndex, std::vector<io::Product>> products_;  // Of the jobs that have ended elsewhere.
    std::map<io::JobIndex, Started> running_;
    std::size_t unfinished_ = 0;
    std::size_t unfinished_roots_ = 0;
    io::JobIndex first_unfinished_ = 0;  // None is before it.
    worker::WorkerStatus status_;
    std::optional<double> origin_s_;
    bool is_stopping_ = false;

    std::mutex mutex_;
    std::vector<Event> events_;
    std::atomic<double> opened_s_ = 0;
    double first_submitted_s_ = 0;
    Wakeup wakeup_;
    worker::WorkerExecutor executor_;  // Its threads use the members just above.
};

}  // namespace pdlb::run
