#include "report/progress_meter.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pdlb::report {
namespace {

/// The time constant of a device's load.
constexpr double load_memory_s = 1.5;
/// A pace that was measured over less is mostly the start.
constexpr double least_paced_s = 1;
/// From then on, a job is shown with its time.
constexpr double long_job_s = 1;

}  // namespace

bool ProgressMeter::note_end(std::uint32_t job, double now_s) {
    if (has_ended(job)) return false;
    ended_.resize(report_.job_count());
    ended_[job] = true;
    const JobReport& report = report_.job(job);
    const Status status = report.outcome.status;
    ++(report.went_wrong() ? counts_.failed : report.succeeded() ? counts_.done : counts_.skipped);
    if (status == Status::done) {
        if (!first_start_s_) first_start_s_ = now_s - (report.outcome.end_s - report.outcome.start_s);
        last_end_s_ = now_s;
        work_done_s_ += report.outcome.pooled_s();
        ++jobs_weighed_;
    }
    return true;
}

void ProgressMeter::sample(std::vector<RunningJob> running, double now_s) {
    loads_.resize(report_.devices.size());
    // Early on, it is the mean since the start.
    const double since_s = now_s - std::exchange(sampled_s_, now_s);
    const double weight = std::expm1(-since_s / load_memory_s) / std::expm1(-(now_s - start_s_) / load_memory_s);
    for (std::size_t device = 0; device < loads_.size() && since_s > 0; ++device) {
        const bool was_busy = std::ranges::any_of(
            running_, [&](const RunningJob& active) { return active.device == device && !active.is_building; });
        loads_[device] += weight * ((was_busy ? 1 : 0) - loads_[device]);
    }
    running_ = std::move(running);
}

report::Progress ProgressMeter::progress(std::optional<double> waiting_s, double now_s) const {
    Progress progress = counts_;
    progress.total = report_.job_count();
    progress.elapsed_s = now_s - start_s_;
    for (std::size_t device = 0; device < loads_.size(); ++device) {
        progress.devices.push_back({report_.devices[device].id, loads_[device]});
    }
    std::vector<RunningJob> running = running_;
    std::ranges::stable_sort(running, std::greater(), &RunningJob::elapsed_s);
    for (const RunningJob& active : running) {
        std::string name = report_.job(active.job).name;
        if (active.is_building) {
            name += " (building)";
        } else if (active.elapsed_s >= long_job_s) {
            name = progress.long_jobs.emplace_back(name_with_time(name, active.elapsed_s));
        }
        progress.devices[active.device].jobs.push_back(std::move(name));
    }
    if (work_done_s_ > 0 && now_s - *first_start_s_ >= least_paced_s) {
        const double each_s = waiting_s.value_or(work_done_s_ / double(jobs_weighed_));
        const double pace = (last_end_s_ - *first_start_s_) / work_done_s_;
        const double left_s = double(unfinished()) * each_s * pace - (now_s - last_end_s_);
        if (left_s > 0) progress.left_s = left_s;  // Otherwise the jobs have outlasted all that is known of them.
    }
    return progress;
}

}  // namespace pdlb::report
