#pragma once

#include <cmath>
#include <list>

#include "frontend/run/run_context.hpp"
#include "io/jobfile/job_maker.hpp"
#include "report/progress_meter.hpp"

namespace pdlb::run {

/// What the user sees of a run, on one machine or many: failures and progress as they come, and then the reports, the
/// summary and the exit status.
class Reporter {
public:
    /// The report must outlive this. Throws InputError if a report cannot be written.
    Reporter(RunContext& context, report::RunReport& report);

    const report::ProgressMeter& meter() const { return meter_; }

    /// Call once the report has the job's end. False if it had ended before.
    bool note_end(io::JobIndex job);
    bool shows_progress() const { return console_.next_show_s() < HUGE_VAL; }
    /// Call whenever the jobs in flight may have changed, and by `Console::next_show_s`. See ProgressMeter.
    void note_running(std::vector<report::RunningJob> running, std::optional<double> waiting_s);
    /// Reports something that went wrong outside any job, and makes the exit status 1.
    void note_error(const std::string& message);

    /// For jobs that were read after the reports were opened. Each report whose path `is_input` becomes an error.
    void withhold_reports(const std::function<bool(const std::filesystem::path&)>& is_input);

    /// Commands, and jobs that no worker reported on, have no parameters yet.
    void complete_parameters(io::JobIndex job);
    /// Writes the reports and the summary, and returns the exit status. `signal` is the one that stopped the run, or
    /// zero.
    int conclude(int signal);

private:
    /// Opened before the run, so that an unwritable path is found before any work is done.
    struct ReportFile : report::ReportRequest {
        explicit ReportFile(const ReportRequest& request) : ReportRequest(request), output(request.path) {}
        AtomicFile output;
    };

    void print_failure(report::JobReport job);
    void write(ReportFile& file) const;

    const RunOptions& options_;
    const io::JobFile& file_;
    Console& console_;
    report::RunReport& report_;
    std::list<ReportFile> report_files_;
    report::ProgressMeter meter_{report_, console_.start_s()};
    io::JobMaker maker_{file_};
    bool has_error_ = false;
    std::size_t failures_ = 0;
    std::map<Digest, std::string> first_to_fail_;  // By error.
};

}  // namespace pdlb::run
