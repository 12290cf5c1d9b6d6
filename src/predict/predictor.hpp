#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "analysis/analysis.hpp"
#include "base/home.hpp"
#include "base/warn.hpp"
#include "job/device_info.hpp"
#include "job/estimate.hpp"
#include "job/outcome.hpp"
#include "job/profile.hpp"

namespace pdlb::core {

struct PredictorOptions {
    std::filesystem::path model;  ///< Empty for the embedded one.
    Home home;                    ///< Holds the history and the calibrations.
    bool learn = true;            ///< False: the history is neither read nor written.
    Warn warn;
    bool paper = false;  ///< Predict by the paper's forests: nine static counts and the input size, and no history.
};

/// What the model makes of one job, before any correction by measured times. Immutable; alike jobs may share one.
struct Forecast;

/// Predicts each job's time on each device, and learns from measured times. Safe from any thread.
class Predictor {
public:
    /// Throws InputError for a model that cannot be read. Trouble with the history only warns.
    Predictor(std::vector<DeviceInfo> devices, PredictorOptions options);
    /// Saves what was learned.
    ~Predictor();

    /// `analysis` is null for a job with no program.
    std::shared_ptr<const Forecast> forecast(const JobSpec& job, const JobProfile& profile,
                                             const ProgramAnalysis* analysis);
    /// The best estimate by what is known now.
    Estimate estimate(const Forecast& forecast, std::size_t device) const;
    /// Learns from a job that succeeded. True if estimates have moved enough to be worth asking for again.
    bool observe(const Forecast& forecast, std::size_t device, const Timing& timing);

private:
    std::vector<DeviceInfo> devices_;
};

}  // namespace pdlb::core
