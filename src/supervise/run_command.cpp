#include "supervise/run_command.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <list>

#include "base/clock.hpp"
#include "report/summary.hpp"
#include "supervise/console.hpp"
#include "supervise/line_feed.hpp"
#include "supervise/progress_meter.hpp"
#include "supervise/resume.hpp"
#include "supervise/stop_signals.hpp"
#include "supervise/supervisor.hpp"

namespace pdlb::core {
namespace {

constexpr std::size_t max_failures_told = 50;
constexpr int lock_retry_ms = 50;
/// Past this, stdin is left to wait.
constexpr std::size_t max_unfinished_from_stdin = 2 * max_jobs_in_worker;

std::filesystem::path journal_path(const RunOptions& options) {
    const std::filesystem::path& out = options.reading.out;
    std::filesystem::path name = options.reads_stdin() ? "stdin" : options.job_file.stem();
    return std::filesystem::absolute((out.empty() ? options.job_file.parent_path() : out) / name.concat(".journal"));
}

class Run {
public:
    /// With a feed, `file` is the feed's, and stdout has nothing but the jobs' results.
    Run(const RunOptions& options, const JobFile& file, LineFeed* feed, double start_s)
        : options_(options),
          file_(file),
          feed_(feed),
          start_s_(start_s),
          console_(!options.quiet && feed == nullptr && !options.supervisor.pool.dry_run, start_s),
          warn_(std::bind_front(&Console::warn, &console_)),
          report_{options.supervisor.pool.policy, options.supervisor.pool.dry_run},
          meter_(report_, start_s),
          identities_(file.entries),
          supervisor_(file, options.supervisor, feed ? WorkerStreams{.out = STDERR_FILENO} : console_.worker_streams(),
                      report_, std::bind_front(&Run::note_end, this), warn_) {}

    int run() {
        std::list<ReportFile> report_files;
        try {
            for (const ReportRequest& request : options_.reports) report_files.emplace_back(request);
        } catch (const Error& error) {
            throw InputError(error.what());
        }
        if (!report_.dry_run) open_journal();
        if (options_.resume) search_.emplace(file_, read_journal(journal_path(options_), warn_), identities_);
        run_jobs();

        complete_report();
        if (feed_ != nullptr) close_stream();
        for (ReportFile& output : report_files) attempt([&] { output.write(report_); });
        const int signal = signals_.received();
        const bool all_done = std::ranges::all_of(report_.jobs, &JobReport::succeeded);
        std::FILE* const for_summary = feed_ != nullptr ? stderr : stdout;
        if (!options_.quiet) console_.write(for_summary, format_summary(report_, Console::takes_color(for_summary)));
        if (signal != 0) console_.tell(fmt::format("stopped ({})", strsignal(signal)));
        if (!all_done && !report_.dry_run && !options_.quiet) {
            console_.write(for_summary, format_rerun(options_.command, feed_ != nullptr));
        }
        supervisor_.wait_for_exit(signals_.descriptor());
        if (signal != 0) return 128 + signal;
        return all_done && !has_error_ ? 0 : 1;
    }

private:
    /// For what must not keep the jobs from ending, or from getting their reports.
    bool attempt(const std::function<void()>& action) {
        try {
            action();
            return true;
        } catch (const Error& error) {
            console_.tell(error.what());
            has_error_ = true;
            return false;
        }
    }

    void open_journal() {
        const std::string path = journal_path(options_).string();
        bool told = false;
        journal_.emplace(path, warn_, [&] {
            if (feed_ != nullptr) {  // The other stream may never end.
                console_.warn(fmt::format("another run has {}, so this one keeps no journal: give it --out", path));
                return false;
            }
            if (!std::exchange(told, true)) {
                console_.tell(fmt::format(
                    "waiting for another run, which has {}; with --out, runs need not wait for each other", path));
            }
            pollfd watched{signals_.descriptor(), POLLIN, 0};
            poll(&watched, 1, lock_retry_ms);
            return signals_.received() == 0;
        });
    }

    /// Submits those of the jobs that an earlier run has not done.
    void start_jobs(JobIndex first, JobIndex end) {
        std::vector<JobIndex> jobs;
        if (search_) search_->forget_files();
        for (JobIndex job = first; job < end; ++job) {
            jobs.push_back(job);
            auto found = search_ && signals_.received() == 0 ? search_->find(job) : std::nullopt;
            if (!found) continue;
            supervisor_.set_resumed(job, std::move(found->result), found->device);
            note_end(job, report_.jobs[job], nullptr);
        }
        supervisor_.submit(jobs);
    }

    bool expects_lines() const {
        return feed_ != nullptr && !supervisor_.is_stopping() && (feed_->descriptor() >= 0 || feed_->has_ready());
    }

    void take_lines(bool readable) {
        if (readable && feed_->descriptor() >= 0) {
            if (!attempt([&] { feed_->read(); })) feed_->close();
            supervisor_.note_new_entries();
            identities_.note_new_entries();
        }
        while (feed_->has_ready() && !supervisor_.is_stopping()) {
            for (const auto [first, end] : feed_->take_ready()) start_jobs(first, end);
        }
    }

    /// Waits for news of any kind, and deals with it.
    void step() {
        const bool has_room = report_.dry_run || meter_.unfinished() < max_unfinished_from_stdin;
        std::array<pollfd, 3> watched{{{signals_.descriptor(), POLLIN, 0},
                                       {console_.relay_descriptor(), POLLIN, 0},
                                       {expects_lines() && has_room ? feed_->descriptor() : -1, POLLIN, 0}}};
        supervisor_.step(watched, console_.next_show_s(), [&] {
            if (watched[0].revents != 0) signal_ = signals_.received();
            if (!signals_.take_continued()) return;
            supervisor_.restart_clocks();
            console_.abandon_panel();
        });
        if (journal_) journal_->flush();
        if (watched[1].revents != 0) console_.relay();
        if (feed_ != nullptr && signal_ == 0) take_lines(watched[2].revents != 0);
        if (console_.next_show_s() == HUGE_VAL) return;
        const double now = now_s();
        meter_.sample(supervisor_.flights(), now);
        if (now >= console_.next_show_s()) console_.show(meter_.progress(supervisor_.waiting_s(), now), now);
    }

    void run_jobs() {
        if (feed_ == nullptr) {
            start_jobs(0, JobIndex(file_.entries.size()));
            search_.reset();
        }
        signal_ = signals_.received();
        try {
            while (signal_ == 0 && (supervisor_.has_work() || expects_lines())) step();
        } catch (const InputError&) {
            throw;
        } catch (const Error& error) {
            console_.tell(error.what());  // The jobs that were done still get their report.
            has_error_ = true;
            supervisor_.kill();
        }
        if (signal_ != 0) supervisor_.kill();
        supervisor_.dismiss();
        journal_.reset();
        console_.close_panel();
    }

    void note_end(JobIndex job, const JobReport& report, const JobRecord* record) {
        if (record != nullptr && journal_) {
            const std::string device = report.outcome.device ? report_.devices[*report.outcome.device].id : "";
            if (const auto stored = identities_.record(job, *record, report, device))
                journal_->add(*stored, report.name);
        }
        if (report.went_wrong()) tell_failure(report);
        if (!meter_.note_end(job, now_s()) || feed_ == nullptr) return;
        if (journal_) journal_->flush();  // Whoever reads that it is done may count on that.
        print_result(job);
        feed_->note_end(job);
    }

    void tell_failure(const JobReport& report) {
        if (++failures_ > max_failures_told) return;
        const auto [first, is_new] = first_to_fail_.emplace(digest_of(report.outcome.error), report.name);
        if (is_new || report.outcome.error.find('\n') == std::string::npos) {
            console_.write(stderr, "pdlb-run: " + format_failure(report));
        } else {
            console_.tell(fmt::format("job '{}' failed, as '{}' did", report.name, first->second));
        }
        if (failures_ == max_failures_told) console_.tell("further failures are only counted: --report has them all");
    }

    /// Jobs that no worker reported on have no parameters yet. After a signal, there is no time to work them all out.
    void complete_parameters(JobIndex index) {
        JobReport& job = report_.jobs[index];
        if (!job.params.empty() || job.succeeded()) return;
        const JobEntry& entry = file_.entries[index];
        job.params = job.outcome.status == Status::cancelled ? entry.bindings : maker_.parameters(entry);
    }

    void print_result(JobIndex job) {
        complete_parameters(job);
        if (!has_reader_) return;
        has_reader_ = console_.write(stdout, format_json_line(report_, report_.jobs[job], feed_->line_of(job)));
        if (has_reader_) return;
        console_.tell("cannot write the results to stdout, so no more lines are read");
        has_error_ = true;
        feed_->close();
    }

    void close_stream() {
        for (JobIndex job = 0; job < report_.jobs.size(); ++job) {
            if (!meter_.has_ended(job)) print_result(job);
        }
        try {
            feed_->stream().check_settings_were_used();
        } catch (const InputError& error) {
            console_.warn(error.what());
        }
    }

    void complete_report() {
        for (JobIndex job = 0; job < report_.jobs.size() && !options_.reports.empty(); ++job) complete_parameters(job);
        report_.title = file_.path.filename().string();
        report_.process_s = now_s() - start_s_;
    }

    const RunOptions& options_;
    const JobFile& file_;
    LineFeed* feed_;
    double start_s_;
    StopSignals signals_;
    Console console_;
    Warn warn_;
    RunReport report_;
    ProgressMeter meter_;
    JobMaker maker_{file_};
    JobIdentities identities_;
    std::optional<Journal> journal_;
    std::optional<ResumeSearch> search_;
    Supervisor supervisor_;
    int signal_ = 0;
    bool has_error_ = false;
    bool has_reader_ = true;
    std::size_t failures_ = 0;
    std::map<Digest, std::string> first_to_fail_;  // By error.
};

}  // namespace

int run_job_file(RunOptions options) {
    const double start_s = now_s();
    StopSignals::exit_on_any();
    std::vector<std::filesystem::path>& outputs = options.reading.other_outputs;
    outputs.push_back(journal_path(options));
    for (const ReportRequest& report : options.reports) {
        const std::filesystem::path path = std::filesystem::absolute(report.path).lexically_normal();
        if (std::ranges::count(outputs, path) > 0) {
            throw InputError(
                fmt::format("the run would write {} twice: give each report a path of its own", path.string()));
        }
        outputs.push_back(path);
    }
    if (!options.reads_stdin()) {
        const JobFile file = read_job_file(options.job_file, options.reading);
        return Run(options, file, nullptr, start_s).run();
    }
    if (fcntl(STDIN_FILENO, F_GETFD) < 0) throw InputError("stdin is closed: pipe the jobs in, or name a job file");
    LineFeed feed(STDIN_FILENO, options.reading, options.supervisor.pool.dry_run);
    return Run(options, feed.stream().file(), &feed, start_s).run();
}

}  // namespace pdlb::core
