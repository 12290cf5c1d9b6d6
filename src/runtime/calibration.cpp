#include "runtime/calibration.hpp"

#include <algorithm>
#include <utility>

#include "predict/probes.hpp"
#include "predict/run_log.hpp"

namespace pdlb::runtime {
namespace {

/// A device's calibration takes about three seconds.
constexpr double work_worth_a_calibration_s = 100;

/// Each probe that ends submits the next, and its callback keeps this alive.
class Calibration : public std::enable_shared_from_this<Calibration> {
public:
    Calibration(std::function<void(std::vector<Submission>)> submit, std::vector<std::string> devices,
                std::function<void(const std::string&)> done)
        : submit_(std::move(submit)), devices_(std::move(devices)), done_(std::move(done)) {}

    void submit_next() {
        if (device_ == devices_.size()) return done_("");
        Submission submission{probes_[probe_][size_]};
        submission.job.device = devices_[device_];
        submission.on_finish = [self = shared_from_this()](const Outcome& outcome) {
            if (outcome.status != Status::done) return self->done_(outcome.error);
            self->advance(outcome.timing);
            self->submit_next();
        };
        submit_({std::move(submission)});
    }

private:
    void advance(const Timing& timing) {
        if (++repeat_ < predict::RunLog::max_repeats) return;
        repeat_ = 0;
        if (++size_ < probes_[probe_].size() && timing.total_s() < predict::long_enough_for_probe_s) return;
        size_ = 0;
        if (++probe_ < probes_.size()) return;
        probe_ = 0;
        ++device_;
    }

    std::function<void(std::vector<Submission>)> submit_;
    std::vector<std::string> devices_;
    std::function<void(const std::string&)> done_;
    std::vector<std::vector<JobSpec>> probes_ = predict::probe_jobs();
    std::size_t device_ = 0;
    std::size_t probe_ = 0;
    std::size_t size_ = 0;
    std::size_t repeat_ = 0;
};

}  // namespace

void start_calibration(std::function<void(std::vector<Submission>)> submit, std::vector<std::string> devices,
                       std::function<void(const std::string& error)> done) {
    std::make_shared<Calibration>(std::move(submit), std::move(devices), std::move(done))->submit_next();
}

void CalibrationGate::pass(const LocalJobs& prepared, bool pool_is_idle) {
    std::unique_lock lock(mutex_);
    std::vector<std::string> devices;
    if (stage_ == Stage::untried && pool_is_idle) devices = devices_worth_calibrating(prepared);
    if (!devices.empty()) stage_ = Stage::calibrating;
    if (stage_ != Stage::calibrating) {
        lock.unlock();
        return dispatcher_.accept(prepared);
    }
    LocalJobs probes;
    for (const auto& job : prepared) (std::erase(probes_, job) > 0 ? probes : held_).push_back(job);
    lock.unlock();
    dispatcher_.accept(probes);
    if (devices.empty()) return;

    measure_machine_();
    const auto submit = [this](std::vector<Submission> jobs) {
        const std::lock_guard noting(mutex_);
        probes_ = dispatcher_.submit(std::move(jobs));
    };
    start_calibration(submit, std::move(devices), [this](const std::string&) { release(); });
}

std::vector<std::string> CalibrationGate::devices_worth_calibrating(const LocalJobs& prepared) const {
    const std::vector<DeviceInfo>& machine = dispatcher_.machine().devices;
    double work_s = 0;
    for (const auto& job : prepared) {
        std::optional<double> best_s;
        for (const std::optional<Estimate>& estimate : job->outcome.predicted) {
            if (estimate) best_s = std::min(estimate->lane_s(), best_s.value_or(estimate->lane_s()));
        }
        work_s += best_s.value_or(0);
    }
    std::vector<std::string> devices;
    // With one device there is no choice for a calibration to improve.
    if (machine.size() < 2 || work_s < work_worth_a_calibration_s * double(machine.size())) return devices;
    for (std::size_t device = 0; device < machine.size(); ++device) {
        if (predictor_.needs_calibration(device)) devices.push_back(machine[device].id);
    }
    return devices;
}

void CalibrationGate::release() {
    std::unique_lock lock(mutex_);
    stage_ = Stage::over;
    const LocalJobs held = std::exchange(held_, {});
    lock.unlock();
    for (const auto& job : held) {
        std::vector<std::optional<Estimate>>& predicted = job->outcome.predicted;
        for (std::size_t device = 0; device < predicted.size(); ++device) {
            if (predicted[device]) predicted[device] = predictor_.estimate(*job->work->forecast, device);
        }
    }
    dispatcher_.accept(held);
}

}  // namespace pdlb::runtime
