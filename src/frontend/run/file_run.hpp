#pragma once

#include <cmath>
#include <map>
#include <mutex>
#include <span>

#include "device/energy/energy_meter.hpp"
#include "frontend/run/command_recorder.hpp"
#include "frontend/run/resume.hpp"
#include "frontend/run/run_context.hpp"
#include "report/progress_meter.hpp"
#include "support/dependency_graph.hpp"
#include "support/wakeup.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::run {

/// One process's share of a run, which is all of it under pdlb-run. It gives a job file's jobs to a WorkerExecutor, and
/// records them in the report and the journal as they end. It belongs to one thread, which keeps calling `step`.
class FileRun {
public:
    /// Called for each job that ends, unless it is cancelled, once the journal has it.
    using Listener = std::function<void(io::JobIndex)>;
    /// Gets what a command has printed to stdout and to stderr, before its end. False if that is lost.
    using Printer = std::function<bool(const CapturedOutput&, const CapturedOutput&)>;

    /// With `needs_only_summary`, the report may fold jobs that have ended.
    FileRun(RunContext& context, Listener on_end, Printer print, bool needs_only_summary = false);

    report::RunReport& report() { return report_; }
    JobIdentities& identities() { return identities_; }
    /// Null in a dry run, before `open_journal`, and after `close`.
    Journal* journal() { return journal_ ? &*journal_ : nullptr; }
    const worker::WorkerStatus& status() const { return status_; }

    /// Waits for another run that has it, unless the jobs come from stdin.
    void open_journal(const std::filesystem::path& path);
    /// From when the devices are known.
    void measure_energy() { measures_energy_ = !report_.dry_run; }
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

    /// Waits for an event, `until_s` or a readable `input`, and handles all events. True if `input` is readable. Throws
    /// InputError if the first worker has refused the options, or found no device.
    bool step(double until_s, int input = -1);
    /// Steps until the first worker has answered, or a signal has come.
    void wait_until_open();
    /// Cancels the jobs that have not started.
    void cancel_waiting() { executor_.cancel_all(); }
    /// Stops all jobs at once, and records those that had ended.
    void abort();
    /// No more jobs run: those that still do are killed. `wait_for_exit` follows.
    void close();
    void wait_for_exit();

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
        io::JobIndex position = 0;  // In the batch that is being submitted.
        bool has_ended = false;
        bool is_root = false;
    };

    struct Started {
        runtime::JobStart start;
        double at_s = 0;
        bool has_run = false;
    };

    worker::WorkerOptions worker_options();
    /// From any thread: `event` runs on the one that steps. Unless it `wakes` that, it waits for the next step.
    void post(std::function<void()> event, bool wakes = true);
    void handle_events();
    /// Puts the jobs before `end` into the report, unless they are there.
    void list_jobs(std::size_t end);
    void fold_ended_jobs();
    /// Ends the job in a dry run if nothing can be predicted of it.
    void plan_without_data(io::JobIndex job);
    runtime::Submission submission_of(io::JobIndex job);
    void describe_file_job(io::JobIndex job, std::string error, runtime::Submission& submission);
    void describe_command(io::JobIndex job, runtime::Submission& submission);
    void forget(io::JobIndex job);
    void note_start(io::JobIndex job, Started started);
    void note_end(io::JobIndex job, Outcome outcome, io::FileResult& result);
    void note_command_end(io::JobIndex job, Outcome outcome, const std::shared_ptr<const runtime::CommandJob>& command,
                          io::JobRecord record);
    void release_followers(io::JobIndex job, Status status);

    RunContext& context_;
    const io::JobFile& file_ = context_.file;
    const std::shared_ptr<const io::JobFile> header_ = io::header_of(file_);
    Listener on_end_;
    Printer print_;
    const bool folds_;  // Never where jobs need others, whose reports must stay in their places.
    report::RunReport report_{context_.options.worker.executor.policy, context_.options.worker.session.dry_run};
    JobIdentities identities_{file_.entries};
    std::optional<Journal> journal_;
    bool measures_energy_ = false;
    std::optional<device::EnergyMeter> energy_;
    double energy_due_s_ = HUGE_VAL;
    std::vector<Job> jobs_;
    std::map<io::JobIndex, std::vector<io::Product>> products_;  // Of the jobs that have ended elsewhere.
    std::map<io::JobIndex, Started> running_;
    DependencyGraph<io::JobIndex> held_;  // The jobs that follow a command wait until its outputs are read.
    std::size_t unfinished_ = 0;
    std::size_t unfinished_roots_ = 0;
    io::JobIndex first_unfinished_ = 0;  // None is before it.
    std::size_t ended_up_to_ = 0;        // All before it have ended. It counts only while it `folds_`.
    std::size_t folded_up_to_ = 0;
    worker::WorkerStatus status_;
    std::optional<double> origin_s_;
    bool is_stopping_ = false;
    bool has_partial_plan_ = false;

    std::mutex mutex_;
    std::vector<std::function<void()>> events_;
    bool is_woken_ = false;
    std::atomic<double> opened_s_ = 0;
    double first_submitted_s_ = 0;
    Wakeup wakeup_;
    CommandRecorder recorder_{file_.folders.root};
    worker::WorkerExecutor executor_;  // Its threads use the members just above.
};

}  // namespace pdlb::run
