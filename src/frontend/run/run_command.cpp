#include "frontend/run/run_command.hpp"

#include <fcntl.h>
#include <malloc.h>
#include <unistd.h>

#include "frontend/run/file_run.hpp"
#include "frontend/run/line_feed.hpp"
#include "frontend/run/reporter.hpp"
#include "frontend/run/saved_output.hpp"
#include "support/clock.hpp"
#include "worker/recovery_policy.hpp"

namespace pdlb::run {
namespace {

/// A worker gets all that it can hold at first, so that it plans them together, and then this many at a time.
constexpr std::size_t later_part_jobs = 2048;
/// Jobs are submitted while fewer than this many could run, which bounds the memory that a long file or stream takes.
constexpr std::size_t enough_jobs = worker::max_jobs_in_worker + later_part_jobs;

class Run {
public:
    /// With a feed, `file` is the feed's.
    Run(const RunOptions& options, const io::JobFile& file, LineFeed* feed, double start_s)
        : feed_(feed),
          context_{options,
                   file,
                   signals_,
                   {"pdlb-run", !options.quiet && feed == nullptr && !options.worker.session.dry_run, start_s}} {}

    int run() {
        const RunOptions& options = context_.options;
        pool_.open_journal(options.journal_path());
        // NVML is slow to start, which a run that nobody will look at again need not wait for.
        if (!options.reports.empty()) pool_.measure_energy();
        if (options.resume) {
            print_saved_output(context_);
            search_.emplace(context_.file, read_journals(options.journal_path(), context_.console.warner()),
                            pool_.identities());
        }
        run_jobs();
        if (feed_ != nullptr) close_stream();
        const int status = reporter_.conclude(signals_.received());
        pool_.wait_for_exit();
        return status;
    }

private:
    bool needs_only_summary() const {
        return feed_ == nullptr && context_.options.reports.empty() && !context_.options.worker.session.dry_run;
    }

    void find_resumed(std::span<const io::JobIndex> jobs) {
        if (!search_) return;
        pool_.wait_until_open();
        search_->forget_files();
        for (const io::JobIndex job : jobs) {
            if (signals_.received() != 0) return;
            auto found = search_->find(job);
            if (!found) continue;
            pool_.set_ended(job, {Status::resumed, "", pool_.device_position(found->device)}, std::move(found->result));
            note_end(job);
        }
    }

    /// Submits the file's jobs in parts, never parting a job from those that start from its buffers.
    void submit_more() {
        const std::size_t count = context_.file.entries.size();
        while (submitted_ < count && pool_.unfinished_roots() < enough_jobs && !pool_.is_stopping()) {
            const std::size_t part = report_.dry_run   ? count
                                     : submitted_ == 0 ? worker::max_jobs_in_worker
                                                       : later_part_jobs;
            auto end = io::JobIndex(std::min(count, submitted_ + part));
            for (io::JobIndex job = submitted_; job < end; ++job) end = std::max(end, last_consumer_[job] + 1);
            pool_.submit(std::span(all_jobs_).subspan(submitted_, end - submitted_));
            submitted_ = end;
        }
    }

    bool expects_lines() const {
        return feed_ != nullptr && !pool_.is_stopping() && (feed_->descriptor() >= 0 || feed_->has_ready());
    }

    void take_lines(bool readable) {
        if (readable && feed_->descriptor() >= 0) {
            try {
                feed_->read();
            } catch (const Error& error) {  // The jobs that have been read still run.
                reporter_.note_error(error.what());
                feed_->close();
            }
            pool_.note_new_entries();
        }
        while (feed_->has_ready() && !pool_.is_stopping()) {
            const std::vector<io::JobIndex> jobs = feed_->take_ready();
            find_resumed(jobs);
            pool_.submit(jobs);
        }
    }

    void step() {
        const bool has_room = report_.dry_run || reporter_.meter().unfinished() < enough_jobs;
        const bool has_input = pool_.step(HUGE_VAL, expects_lines() && has_room ? feed_->descriptor() : -1);
        if (signals_.received() == 0) feed_ != nullptr ? take_lines(has_input) : submit_more();
        if (reporter_.shows_progress()) reporter_.note_running(pool_.running(), mean_waiting_s());
    }

    std::optional<double> mean_waiting_s() {
        constexpr double every_s = 0.5;
        if (now_s() < estimates_due_s_) return mean_waiting_s_;
        estimates_due_s_ = now_s() + every_s;
        const auto estimates = pool_.estimates();
        double sum_s = 0;
        for (const auto& [job, seconds] : estimates) sum_s += seconds;
        if (!estimates.empty()) mean_waiting_s_ = sum_s / double(estimates.size());
        return mean_waiting_s_;
    }

    void run_jobs() {
        if (feed_ == nullptr) {
            last_consumer_.resize(context_.file.entries.size());
            for (io::JobIndex job = 0; job < context_.file.entries.size(); ++job) {
                all_jobs_.push_back(job);
                for (const io::JobEntry::From from : context_.file.entries[job].from) last_consumer_[from.job] = job;
            }
            find_resumed(all_jobs_);
            search_.reset();
            if (signals_.received() == 0) submit_more();
        }
        try {
            while (signals_.received() == 0 && (pool_.has_work() || expects_lines())) step();
        } catch (const InputError&) {
            throw;
        } catch (const Error& error) {
            reporter_.note_error(error.what());  // The jobs that were done still get their report.
        }
        pool_.close();
    }

    void note_end(io::JobIndex job) {
        if (!reporter_.note_end(job) || feed_ == nullptr) return;
        print_result(job);
        feed_->note_end(job);
    }

    void print_result(io::JobIndex job) {
        if (!context_.options.prints_results()) return;
        reporter_.complete_parameters(job);
        if (!has_reader_) return;
        if (pool_.journal() != nullptr) pool_.journal()->flush();  // Whoever reads that it is done may count on that.
        has_reader_ =
            context_.console.write(stdout, report::format_json_line(report_, report_.jobs[job], feed_->line_of(job)));
        if (has_reader_) return;
        reporter_.note_error("cannot write the results to stdout, so no more lines are read");
        feed_->close();
    }

    void close_stream() {
        for (io::JobIndex job = 0; job < report_.jobs.size(); ++job) {
            if (!reporter_.meter().has_ended(job)) print_result(job);
        }
        reporter_.withhold_reports(std::bind_front(&io::JobStream::was_named_as_input, &feed_->stream()));
        try {
            feed_->stream().check_settings_were_used();
        } catch (const InputError& error) {
            context_.console.warn(error.what());
        }
    }

    LineFeed* feed_;
    StopSignals signals_;
    RunContext context_;
    FileRun pool_{context_, std::bind_front(&Run::note_end, this),
                  std::bind_front(&RunContext::print_captured, &context_), needs_only_summary()};
    report::RunReport& report_ = pool_.report();
    Reporter reporter_{context_, report_};
    std::optional<ResumeSearch> search_;
    std::vector<io::JobIndex> all_jobs_;  // Of a file.
    io::JobIndex submitted_ = 0;
    std::vector<io::JobIndex> last_consumer_;  // By job: the last that starts from one of its buffers.
    std::optional<double> mean_waiting_s_;
    double estimates_due_s_ = 0;
    bool has_reader_ = true;
};

}  // namespace

int run_job_file(RunOptions options) {
    const double start_s = now_s();
    StopSignals::exit_on_any();
    options.claim_outputs();
    if (!options.reads_stdin()) {
        const io::JobFile file = options.read_jobs();
        malloc_trim(0);  // Checking a long file takes a fifth as much memory again.
        return Run(options, file, nullptr, start_s).run();
    }
    if (fcntl(STDIN_FILENO, F_GETFD) < 0) throw InputError("stdin is closed: pipe the jobs in, or name a job file");
    if (options.lists_commands) io::check_settings(options.reading, {}, "stdin");
    options.worker.has_only_commands = options.lists_commands;
    LineFeed feed(STDIN_FILENO, options.reading, options.worker.session.dry_run, options.lists_commands);
    return Run(options, feed.stream().file(), &feed, start_s).run();
}

}  // namespace pdlb::run
