#include "runtime/calibration.hpp"

#include <algorithm>
#include <utility>

#include "predict/probes.hpp"
#include "predict/run_log.hpp"

namespace pdlb::runtime {
namespace {

/// For each device. Its calibration takes about three seconds, which is 3% of this.
constexpr double work_worth_a_calibration_s = 100;

}  // namespace

std::string calibrate(const std::string& device, const std::function<JobHandle(JobSpec)>& submit) {
    for (std::vector<JobSpec>& sizes : predict::probe_jobs()) {
        double last_s = 0;
        for (auto job = sizes.begin(); job != sizes.end() && last_s < predict::long_enough_for_probe_s; ++job) {
            job->device = device;
            for (std::size_t repeat = 0; repeat < predict::RunLog::max_repeats; ++repeat) {
                const Outcome outcome = submit(*job)->wait();
                if (outcome.status != Status::done) return outcome.error;
                last_s = outcome.timing.total_s();
            }
        }
    }
    return "";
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
    if (!devices.empty()) calibrating_ = std::jthread([this, devices] { calibrate_and_release(devices); });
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

void CalibrationGate::calibrate_and_release(const std::vector<std::string>& devices) {
    mark_executor_thread();
    measure_machine_();
    const auto submit = [this](JobSpec probe) {
        const std::lock_guard noting(mutex_);
        probes_ = dispatcher_.submit({{std::move(probe)}});
        JobHandle handle = probes_.front();
        if (dispatcher_.are_cancelled(held_)) dispatcher_.cancel({handle});
        return handle;
    };
    for (const std::string& device : devices) {
        if (!calibrate(device, submit).empty()) break;
    }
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
