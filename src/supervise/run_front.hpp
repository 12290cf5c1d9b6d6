#pragma once

#include <cmath>
#include <list>

#include "jobfile/job_maker.hpp"
#include "supervise/console.hpp"
#include "supervise/progress_meter.hpp"
#include "supervise/run_options.hpp"

namespace pdlb::core {

/// What the user sees of a run, on one machine or many: failures and progress as they come, and then the reports, the
/// summary and the exit status.
class RunFront {
public:
    /// All four must outlive this. Throws InputError if a report cannot be written.
    RunFront(const RunOptions& options, const JobFile& file, RunReport& report, Console& console, double start_s);

    const ProgressMeter& meter() const { return meter_; }

    /// Call once the report has the job's end. False if it had ended before.
    bool note_end(JobIndex job);
    bool shows_progress() const { return console_.next_show_s() < HUGE_VAL; }
    /// Call whenever the jobs in flight may have changed, and by `Console::next_show_s`. See ProgressMeter.
    void note_flights(std::vector<RunningJob> flights, std::optional<double> waiting_s);
    /// Tells of something that went wrong outside any job, and makes the exit status 1.
    void note_error(const std::string& message);

    /// For jobs that were read after the reports were opened. Each report whose path `is_input` becomes an error.
    void withhold_reports(const std::function<bool(const std::filesystem::path&)>& is_input);

    /// Jobs that no worker reported on have no parameters yet.
    void complete_parameters(JobIndex job);
    /// Writes the reports and the summary, and returns the exit status. `signal` is the one that stopped the run, or
    /// zero.
    int conclude(int signal);

private:
    void tell_failure(const JobReport& job);

    const RunOptions& options_;
    const JobFile& file_;
    RunReport& report_;
    Console& console_;
    double start_s_;
    std::list<ReportFile> report_files_;
    ProgressMeter meter_;
    JobMaker maker_;
    bool has_error_ = false;
    std::size_t failures_ = 0;
    std::map<Digest, std::string> first_to_fail_;  // By error.
};

}  // namespace pdlb::core
