#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <vector>

#include "pool/dispatcher.hpp"

namespace pdlb::core {

/// Runs the probes of predict/probes.hpp on each of `devices`, one job at a time, and returns at once. The pool learns
/// from them as from any job. `done` is called on one of its threads, with the error that cut it short, if any.
void start_calibration(std::function<void(std::vector<Submission>)> submit, std::vector<std::string> devices,
                       std::function<void(const std::string& error)> done);

/// Stands between the intake and the dispatcher. When an idle pool is given work so long that a few seconds will hardly
/// show, it holds that work back and first calibrates the devices that need it. Safe from any thread.
class CalibrationGate {
public:
    CalibrationGate(Dispatcher& dispatcher, Predictor& predictor) : dispatcher_(dispatcher), predictor_(predictor) {}

    void pass(const Tickets& prepared, bool pool_is_idle);

private:
    std::vector<std::string> devices_worth_calibrating(const Tickets& prepared) const;
    void release();

    Dispatcher& dispatcher_;
    Predictor& predictor_;
    std::mutex mutex_;
    enum class Stage { untried, calibrating, over } stage_ = Stage::untried;
    Tickets probes_;  // Submitted, and not yet passed.
    Tickets held_;
};

}  // namespace pdlb::core
