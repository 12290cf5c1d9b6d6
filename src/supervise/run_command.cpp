#include "supervise/run_command.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <list>
#include <numeric>

#include "base/clock.hpp"
#include "report/summary.hpp"
#include "supervise/resume.hpp"
#include "supervise/stop_signals.hpp"
#include "supervise/supervisor.hpp"

namespace pdlb::core {
namespace {

constexpr std::size_t max_failures_told = 50;
constexpr int lock_retry_ms = 50;

/// A closed or full stream must not stop the run.
void tell(std::FILE* stream, const std::string& text) {
    std::fputs(text.c_str(), stream);
    std::fflush(stream);
}

void tell_user(const std::string& message) {
    tell(stderr, "pdlb-run: " + printable(message) + "\n");
}

void warn_user(const std::string& message) {
    tell_user("warning: " + message);
}

std::filesystem::path journal_path(const RunOptions& options) {
    const std::filesystem::path& out = options.reading.out;
    return std::filesystem::absolute((out.empty() ? options.job_file.parent_path() : out) /
                                     options.job_file.stem().concat(".journal"));
}

class Run {
public:
    Run(const RunOptions& options, const JobFile& file, double start_s)
        : options_(options),
          file_(file),
          start_s_(start_s),
          report_{options.supervisor.pool.policy, options.supervisor.pool.dry_run},
          identities_(file.entries),
          supervisor_(file, options.supervisor, report_, std::bind_front(&Run::note_end, this), warn_user) {}

    int run() {
        std::list<ReportFile> report_files(options_.reports.begin(), options_.reports.end());
        if (!report_.dry_run) open_journal();
        if (options_.resume) resume();
        run_jobs();

        complete_report();
        bool reported = true;
        for (ReportFile& file : report_files) reported = write_report(file) && reported;
        if (!options_.quiet) tell(stdout, format_summary(report_));
        const int signal = signals_.received();
        const bool all_done = std::ranges::all_of(report_.jobs, [](const JobReport& job) {
            return job.outcome.status == Status::done || job.outcome.status >= Status::resumed;
        });
        if (signal != 0) tell_user(fmt::format("stopped ({}): add --resume to go on from here", strsignal(signal)));
        if (signal == 0 && !all_done && !report_.dry_run && !options_.quiet) {
            tell(stdout, "Add --resume to run only the jobs that are not done.\n");
        }
        supervisor_.wait_for_exit(signals_.descriptor());
        if (signal != 0) return 128 + signal;
        return all_done && reported ? 0 : 1;
    }

private:
    void open_journal() {
        bool told = false;
        journal_.emplace(journal_path(options_), warn_user, [&] {
            if (!std::exchange(told, true)) {
                tell_user(
                    fmt::format("waiting for another run, which has {}; with --out, runs need not wait for "
                                "each other",
                                journal_path(options_).string()));
            }
            pollfd watched{signals_.descriptor(), POLLIN, 0};
            poll(&watched, 1, lock_retry_ms);
            return signals_.received() == 0;
        });
    }

    void resume() {
        ResumeSearch search(file_, read_journal(journal_path(options_), warn_user), identities_);
        for (JobIndex job = 0; job < file_.entries.size() && signals_.received() == 0; ++job) {
            if (auto found = search.find(job)) supervisor_.set_resumed(job, std::move(found->result), found->device);
        }
    }

    void run_jobs() {
        std::vector<JobIndex> all(file_.entries.size());
        std::iota(all.begin(), all.end(), 0);
        supervisor_.submit(all);
        int signal = signals_.received();
        try {
            while (signal == 0 && supervisor_.has_work()) {
                if (supervisor_.step(signals_.descriptor())) signal = signals_.received();
                if (signals_.take_continued()) supervisor_.restart_clocks();
                if (journal_) journal_->flush();
            }
        } catch (const InputError&) {
            throw;
        } catch (const Error& error) {
            tell_user(error.what());  // The jobs that were done still get their report.
            supervisor_.kill();
        }
        if (signal != 0) supervisor_.kill();
        supervisor_.dismiss();
        journal_.reset();
    }

    void note_end(JobIndex job, const JobReport& report, const JobRecord* record) {
        if (record != nullptr && journal_) {
            const std::string device = report.outcome.device ? report_.devices[*report.outcome.device].id : "";
            if (const auto stored = identities_.record(job, *record, report, device))
                journal_->add(*stored, report.name);
        }
        if (!report.went_wrong() || ++failures_ > max_failures_told) return;
        const auto [first, is_new] = first_to_fail_.emplace(digest_of(report.outcome.error), report.name);
        if (is_new || report.outcome.error.find('\n') == std::string::npos) {
            tell(stderr, "pdlb-run: " + format_failure(report));
        } else {
            tell_user(fmt::format("job '{}' failed, as '{}' did", report.name, first->second));
        }
        if (failures_ == max_failures_told) tell_user("further failures are only counted: --report has them all");
    }

    /// Jobs that no worker reported on have no parameters yet. After a signal, there is no time to work them all out.
    void complete_report() {
        JobMaker maker(file_);
        for (std::size_t index = 0; index < report_.jobs.size() && !options_.reports.empty(); ++index) {
            JobReport& job = report_.jobs[index];
            const Status status = job.outcome.status;
            if (!job.params.empty() || status == Status::done || status >= Status::resumed) continue;
            job.params =
                status == Status::cancelled ? file_.entries[index].bindings : maker.parameters(file_.entries[index]);
        }
        report_.title = options_.job_file.filename().string();
        report_.process_s = now_s() - start_s_;
    }

    bool write_report(ReportFile& output) const {
        try {
            output.write(report_);
            return true;
        } catch (const Error& error) {
            tell_user(error.what());
            return false;
        }
    }

    const RunOptions& options_;
    const JobFile& file_;
    double start_s_;
    StopSignals signals_;
    RunReport report_;
    JobIdentities identities_;
    std::optional<Journal> journal_;
    Supervisor supervisor_;
    std::size_t failures_ = 0;
    std::map<Digest, std::string> first_to_fail_;  // By error.
};

}  // namespace

int run_job_file(RunOptions options) {
    const double start_s = now_s();
    StopSignals::exit_on_any();
    options.reading.other_outputs.push_back(journal_path(options));
    for (const ReportRequest& report : options.reports) options.reading.other_outputs.push_back(report.path);
    const JobFile file = read_job_file(options.job_file, options.reading);
    return Run(options, file, start_s).run();
}

}  // namespace pdlb::core
