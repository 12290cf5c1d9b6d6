#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "runtime/dispatcher.hpp"

namespace pdlb::runtime {

/// Runs the probes of predict/probes.hpp on each of `devices`, one job at a time, and returns at once. The pool learns
/// from them as from any job. `done` is called on one of its threads, with the error that cut it short, if any.
void start_calibration(std::function<void(std::vector<Submission>)> submit, std::vector<std::string> devices,
                       std::function<void(const std::string& error)> done);

/// Sits between admission and the dispatcher. When an idle pool is given so much work that a few more seconds hardly
/// matter, it holds the work back and first calibrates the devices that need it. Safe from any thread.
class CalibrationGate {
public:
    CalibrationGate(Dispatcher& dispatcher, predict::Predictor& predictor, std::function<void()> measure_machine)
        : dispatcher_(dispatcher), predictor_(predictor), measure_machine_(std::move(measure_machine)) {}

    void pass(const LocalJobs& prepared, bool pool_is_idle);

private:
    std::vector<std::string> devices_worth_calibrating(const LocalJobs& prepared) const;
    void release();

    Dispatcher& dispatcher_;
    predict::Predictor& predictor_;
    std::function<void()> measure_machine_;
    std::mutex mutex_;
    enum class Stage { untried, calibrating, over } stage_ = Stage::untried;
    LocalJobs probes_;  // Submitted, and not yet passed.
    LocalJobs held_;
};

}  // namespace pdlb::runtime
