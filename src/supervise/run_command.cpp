#include "supervise/run_command.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "base/clock.hpp"
#include "supervise/line_feed.hpp"
#include "supervise/local_pool.hpp"
#include "supervise/run_front.hpp"

namespace pdlb::core {
namespace {

/// Past this, stdin is left to wait.
constexpr std::size_t max_unfinished_from_stdin = 2 * max_jobs_in_worker;

class Run {
public:
    /// With a feed, `file` is the feed's, and stdout has nothing but the jobs' results.
    Run(const RunOptions& options, const JobFile& file, LineFeed* feed, double start_s)
        : options_(options),
          file_(file),
          feed_(feed),
          console_("pdlb-run", !options.quiet && feed == nullptr && !options.supervisor.pool.dry_run, start_s),
          pool_(options, file, console_, signals_, std::bind_front(&Run::note_end, this)),
          front_(options, file, report_, console_, start_s) {}

    int run() {
        pool_.open_journal(options_.journal_path());
        // NVML is slow to start, which a run that nobody will look at again need not wait for.
        if (!options_.reports.empty()) pool_.measure_energy();
        if (options_.resume) {
            search_.emplace(file_, read_journals(options_.journal_path(), console_.warner()), pool_.identities());
        }
        run_jobs();
        if (feed_ != nullptr) close_stream();
        const int status = front_.conclude(signals_.received());
        pool_.wait_for_exit();
        return status;
    }

private:
    /// Submits those of the jobs that an earlier run has not done.
    void start_jobs(JobIndex first, JobIndex end) {
        std::vector<JobIndex> jobs;
        if (search_) search_->forget_files();
        for (JobIndex job = first; job < end; ++job) {
            jobs.push_back(job);
            auto found = search_ && signals_.received() == 0 ? search_->find(job) : std::nullopt;
            if (!found) continue;
            supervisor_.set_resumed(job, std::move(found->result), found->device);
            note_end(job);
        }
        supervisor_.submit(jobs);
    }

    bool expects_lines() const {
        return feed_ != nullptr && !supervisor_.is_stopping() && (feed_->descriptor() >= 0 || feed_->has_ready());
    }

    void take_lines(bool readable) {
        if (readable && feed_->descriptor() >= 0) {
            try {
                feed_->read();
            } catch (const Error& error) {  // The jobs that have been read still run.
                front_.note_error(error.what());
                feed_->close();
            }
            supervisor_.note_new_entries();
            pool_.identities().note_new_entries();
        }
        while (feed_->has_ready() && !supervisor_.is_stopping()) {
            for (const auto [first, end] : feed_->take_ready()) start_jobs(first, end);
        }
    }

    void step() {
        const bool has_room = report_.dry_run || front_.meter().unfinished() < max_unfinished_from_stdin;
        const bool has_input = pool_.step(HUGE_VAL, expects_lines() && has_room ? feed_->descriptor() : -1);
        if (feed_ != nullptr && pool_.signal() == 0) take_lines(has_input);
        if (front_.shows_progress()) front_.note_flights(supervisor_.flights(), supervisor_.waiting_s());
    }

    void run_jobs() {
        if (feed_ == nullptr) {
            start_jobs(0, JobIndex(file_.entries.size()));
            search_.reset();
        }
        try {
            while (pool_.signal() == 0 && (supervisor_.has_work() || expects_lines())) step();
        } catch (const InputError&) {
            throw;
        } catch (const Error& error) {
            front_.note_error(error.what());  // The jobs that were done still get their report.
        }
        pool_.close();
    }

    void note_end(JobIndex job) {
        if (!front_.note_end(job) || feed_ == nullptr) return;
        if (pool_.journal() != nullptr) pool_.journal()->flush();  // Whoever reads that it is done may count on that.
        print_result(job);
        feed_->note_end(job);
    }

    void print_result(JobIndex job) {
        front_.complete_parameters(job);
        if (!has_reader_) return;
        has_reader_ = console_.write(stdout, format_json_line(report_, report_.jobs[job], feed_->line_of(job)));
        if (has_reader_) return;
        front_.note_error("cannot write the results to stdout, so no more lines are read");
        feed_->close();
    }

    void close_stream() {
        for (JobIndex job = 0; job < report_.jobs.size(); ++job) {
            if (!front_.meter().has_ended(job)) print_result(job);
        }
        front_.withhold_reports(std::bind_front(&JobStream::was_named_as_input, &feed_->stream()));
        try {
            feed_->stream().check_settings_were_used();
        } catch (const InputError& error) {
            console_.warn(error.what());
        }
    }

    const RunOptions& options_;
    const JobFile& file_;
    LineFeed* feed_;
    StopSignals signals_;
    Console console_;
    LocalPool pool_;
    Supervisor& supervisor_ = pool_.supervisor();
    RunReport& report_ = pool_.report();
    RunFront front_;
    std::optional<ResumeSearch> search_;
    bool has_reader_ = true;
};

}  // namespace

int run_job_file(RunOptions options) {
    const double start_s = now_s();
    StopSignals::exit_on_any();
    options.claim_outputs();
    if (!options.reads_stdin()) {
        const JobFile file = read_job_file(options.job_file, options.reading);
        return Run(options, file, nullptr, start_s).run();
    }
    if (fcntl(STDIN_FILENO, F_GETFD) < 0) throw InputError("stdin is closed: pipe the jobs in, or name a job file");
    LineFeed feed(STDIN_FILENO, options.reading, options.supervisor.pool.dry_run);
    return Run(options, feed.stream().file(), &feed, start_s).run();
}

}  // namespace pdlb::core
