#include "frontend/train/job_timer.hpp"

#include <algorithm>

#include "pdlb/error.hpp"
#include "predict/costs.hpp"
#include "worker/timed_job.hpp"

namespace pdlb::train {
namespace {

/// Adds a job, after those that make the buffers that it starts from, and returns its position.
std::size_t add_submission(const SuiteJob& job, std::vector<runtime::Submission>& all) {
    const auto known = std::ranges::find(all, job.spec.name, [](const auto& each) { return each.job.name; });
    if (known != all.end()) return std::size_t(known - all.begin());
    runtime::Submission submission{.job = job.spec, .timed_run = runtime::TimedRun::loading};
    for (const SuiteJob* maker : job.makers) submission.after_in_batch.push_back(add_submission(*maker, all));
    if (job.file_job) {
        submission.job = {.name = job.spec.name, .timeout_s = job.spec.timeout_s};
        submission.file_job = std::make_shared<io::FileJob>(*job.file_job);
        submission.file_job->makers.assign(submission.after_in_batch.begin(), submission.after_in_batch.end());
    }
    all.push_back(std::move(submission));
    return all.size() - 1;
}

}  // namespace

JobTimer::JobTimer(std::vector<std::string> devices, TimingLimits limits)
    : budget_s_(limits.budget_s),
      options_{.executor = {.devices = std::move(devices), .learn = false, .tune = false},
               .timeout_s = limits.timeout_s},
      executor_(options_),
      devices_(executor_->devices()) {}

Measurement JobTimer::measure(const SuiteJob& job, const DeviceInfo& device) {
    constexpr std::size_t max_runs = 5;
    std::vector<Timing> runs;
    for (double spent_s = 0; runs.size() < max_runs;) {
        const bool is_loaded = std::exchange(loaded_, nullptr) == &job;
        const Timing timing = run(job, is_loaded ? runtime::TimedRun::again : runtime::TimedRun::borrowing, device);
        loaded_ = &job;
        if (!timing.first_launch || !runs.empty()) spent_s += timing.total_s();
        runs.push_back(timing);
        // A first run pays for compiling and allocating, and stands alone only if its kernels dwarf all else.
        const bool is_settled =
            runs.size() > 1 || predict::phase_seconds(timing)[predict::Phase::kernels] > 0.9 * timing.total_s();
        if (is_settled && spent_s >= budget_s_) break;
    }
    std::ranges::sort(runs, {}, &Timing::total_s);
    return describe(job, worker::borrowing_job(job.spec, *executor_), device, runs[(runs.size() - 1) / 2]);
}

Measurement JobTimer::measure_loading(const SuiteJob& job, const DeviceInfo& device) {
    Measurement measurement = describe(job, job.spec, device, run(job, runtime::TimedRun::loading, device));
    measurement.borrowed = false;
    return measurement;
}

Timing JobTimer::run(const SuiteJob& job, runtime::TimedRun kind, const DeviceInfo& device) {
    if (!job.error.empty()) throw Error(job.error);
    std::vector<runtime::Submission> submissions;
    add_submission(job, submissions);
    runtime::Submission& timed = submissions.back();
    timed.timed_run = kind;
    timed.job.device = device.id;
    if (timed.file_job) {
        timed.file_job->entry.device = device.id;
        timed.file_job->entry.published.clear();
    }
    // A job whose loading ends every worker must not cost the later jobs their turn.
    if (executor_->status().has_given_up) executor_.emplace(options_);
    executor_->wait_until_open();
    const runtime::JobHandles handles = executor_->submit(std::move(submissions));
    executor_->wait_all();
    for (const runtime::JobHandle& handle : handles) {
        if (handle->wait().status != Status::done) throw Error(handle->wait().error);
    }
    return handles.back()->wait().timing;
}

/// Keeps the kernels that were both foreseen and run, with the launches that they really had.
Measurement JobTimer::describe(const SuiteJob& job, const JobSpec& spec, const DeviceInfo& device, Timing timing) {
    predict::JobWork work = predict::describe_job(spec, trace_steps(spec), analysis_of(spec, analyzer_).get());
    const std::vector<predict::KernelWork> foreseen = std::exchange(work.kernels, {});
    const std::vector<KernelTime> times = std::exchange(timing.kernels, {});
    for (const predict::KernelWork& kernel : foreseen) {
        const auto time = std::ranges::find(times, kernel.name, &KernelTime::kernel);
        if (time == times.end()) continue;
        work.kernels.push_back(kernel);
        work.kernels.back().launches = double(time->launches);
        timing.kernels.push_back(*time);
    }
    return {job.suite, job.spec.name, device, true, std::move(work), std::move(timing)};
}

}  // namespace pdlb::train
