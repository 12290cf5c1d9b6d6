#pragma once

#include <optional>
#include <vector>

#include "report/progress.hpp"
#include "report/run_report.hpp"

namespace pdlb::report {

/// A job that is being built or run.
struct RunningJob {
    std::uint32_t job = 0;  ///< Its position in the report.
    std::size_t device = 0;
    bool is_building = false;
    double elapsed_s = 0;  ///< In this phase.
};

/// Follows the jobs of pdlb-run, a cluster or a compiled program, for the display. It has no clock of its own.
class ProgressMeter {
public:
    /// The report must outlive this.
    ProgressMeter(const RunReport& report, double start_s) : report_(report), start_s_(start_s), sampled_s_(start_s) {}

    /// False if the job had ended before, as one that ran again for its buffers has.
    bool note_end(std::uint32_t job, double now_s);
    /// Call whenever the jobs in flight may have changed. Their devices are positions in the report.
    void sample(std::vector<RunningJob> running, double now_s);
    /// `waiting_s` is the mean of `pooled_s` over the jobs that wait.
    Progress progress(std::optional<double> waiting_s, double now_s) const;

    bool has_ended(std::uint32_t job) const { return job < ended_.size() && ended_[job]; }
    std::size_t unfinished() const { return report_.job_count() - counts_.done - counts_.failed - counts_.skipped; }

private:
    const RunReport& report_;
    double start_s_;
    double sampled_s_;
    Progress counts_;
    std::vector<bool> ended_;
    std::vector<RunningJob> running_;
    std::vector<double> loads_;
    // The pace of the run: how much predicted work was done, from the first job's start to the last one's end.
    std::optional<double> first_start_s_;
    double last_end_s_ = 0;
    double work_done_s_ = 0;
    std::size_t jobs_weighed_ = 0;
};

}  // namespace pdlb::report
