#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "runtime/dispatcher.hpp"

namespace pdlb::runtime {

/// Runs the probes of predict/probes.hpp on `device`, one job at a time. The pool learns from them as from any job.
/// Returns the error that cut it short, if any.
std::string calibrate(const std::string& device, const std::function<JobHandle(JobSpec)>& submit);

/// Sits between admission and the dispatcher. When an idle pool is given so much work that a few more seconds hardly
/// matter, it holds the work back and first calibrates the devices that need it. Safe from any thread.
class CalibrationGate {
public:
    CalibrationGate(Dispatcher& dispatcher, predict::Predictor& predictor, std::function<void()> measure_machine)
        : dispatcher_(dispatcher), predictor_(predictor), measure_machine_(std::move(measure_machine)) {}

    void pass(const LocalJobs& prepared, bool pool_is_idle);

private:
    std::vector<std::string> devices_worth_calibrating(const LocalJobs& prepared) const;
    void calibrate_and_release(const std::vector<std::string>& devices);

    Dispatcher& dispatcher_;
    predict::Predictor& predictor_;
    std::function<void()> measure_machine_;
    std::mutex mutex_;
    enum class Stage { untried, calibrating, over } stage_ = Stage::untried;
    LocalJobs probes_;  // Submitted, and not yet passed.
    LocalJobs held_;
    std::jthread calibrating_;
};

}  // namespace pdlb::runtime
