#include "frontend/train/job_timer.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>

#include "job/sources.hpp"
#include "pdlb/error.hpp"
#include "predict/costs.hpp"
#include "support/clock.hpp"
#include "support/host_limits.hpp"

namespace pdlb::train {

JobTimer::JobTimer(const std::vector<SuiteJob>& jobs, std::vector<std::string> devices, TimingLimits limits)
    : jobs_(jobs),
      limits_(limits),
      executor_({.devices = std::move(devices), .learn = false}),
      analyzer_(Home::from_environment()),
      copy_pool_(usable_cores()) {
    executor_.wait_until_open();
}

BorrowingJob JobTimer::load(const SuiteJob& job) {
    return {detached(job), analysis_of(job.spec, analyzer_).get(), copy_pool_};
}

Measurement JobTimer::measure(const SuiteJob& job, BorrowingJob& loaded, const DeviceInfo& device) {
    constexpr std::size_t max_runs = 5;
    std::vector<Timing> runs;
    for (double start_s = now_s(); runs.size() < max_runs;) {
        loaded.restore();
        const Timing timing = run(loaded.spec(), device.id, job.spec.timeout_s);
        if (timing.first_launch && runs.empty()) start_s = now_s();
        runs.push_back(timing);
        // A first run pays for compiling and allocating, and stands alone only if its kernels dwarf all else.
        const bool is_settled =
            runs.size() > 1 || predict::phase_seconds(timing)[predict::Phase::kernels] > 0.9 * timing.total_s();
        if (is_settled && now_s() - start_s >= limits_.budget_s) break;
    }
    std::ranges::sort(runs, {}, &Timing::total_s);
    return describe(job, loaded.spec(), device, runs[(runs.size() - 1) / 2]);
}

Measurement JobTimer::measure_loading(const SuiteJob& job, const DeviceInfo& device) {
    const JobSpec spec = detached(job);
    Measurement measurement = describe(job, spec, device, run(spec, device.id, job.spec.timeout_s));
    measurement.borrowed = false;
    return measurement;
}

JobSpec JobTimer::detached(const SuiteJob& job) {
    if (!job.error.empty()) throw Error(job.error);
    return detached_job(job.spec, [this](const std::shared_ptr<SharedData>& data) { return published(data); });
}

/// Runs the job that makes it, the first time.
std::shared_ptr<const Source> JobTimer::published(const std::shared_ptr<SharedData>& data) {
    std::shared_ptr<const Source>& contents = published_[data.get()];
    for (auto maker = jobs_.begin(); !contents && maker != jobs_.end(); ++maker) {
        const auto buffer = std::ranges::find(maker->spec.buffers, data, &BufferSpec::publish);
        if (buffer == maker->spec.buffers.end()) continue;
        const auto index = BufferIndex(buffer - maker->spec.buffers.begin());
        JobSpec spec = detached(*maker);
        spec.buffers[index].delivered = true;
        spec.deliver = [&](Outputs outputs) {
            contents = bytes_source({outputs[index].begin(), outputs[index].end()});
        };
        run(std::move(spec), maker->spec.device, maker->spec.timeout_s);
    }
    return contents;
}

Timing JobTimer::run(JobSpec spec, const std::string& device, double timeout_s) {
    const auto seconds = unsigned(std::min(1e6, std::ceil(timeout_s > 0 ? timeout_s : limits_.timeout_s)));
    spec.device = device;
    const auto on_start = [&](const runtime::JobStart& start) {
        if (start.phase == runtime::JobStart::Phase::running) alarm(seconds);
    };
    alarm(std::max(seconds, unsigned(TimingLimits{}.timeout_s)));  // For the compiler.
    spec.timeout_s = 0;                                            // The alarm enforces it.
    const auto handle = executor_.submit({{.job = std::move(spec), .on_start = on_start}}).front();
    const Outcome& outcome = handle->wait();
    alarm(0);
    has_lost_a_device_ = has_lost_a_device_ || outcome.device_lost;
    if (outcome.status != Status::done) throw Error(outcome.error);
    return outcome.timing;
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
