#pragma once

#include <cstdint>
#include <vector>

#include "predict/run_log.hpp"

namespace pdlb::predict {

/// How much slower a device is than the model predicts, in each cost. `probes` are a calibration's runs, and `programs`
/// holds a few ordinary runs of each recent program. No one program can move a factor far.
Costs fit_device_factors(const RunLog& probes, const RunLog& programs);

/// How far one program's runs were from the model, as a function of the job's size.
class ProgramCorrection {
public:
    ProgramCorrection() = default;
    ProgramCorrection(const RunLog& log, const Costs& device_factors);

    bool empty() const;
    /// For a job whose phase the model, with the device's factors, puts at `seconds`.
    double factor(Phase phase, std::uint64_t job, double seconds) const;

private:
    struct Point {
        std::uint64_t job = 0;
        double size = 0;  ///< The logarithm of the predicted seconds.
        double miss = 0;  ///< The logarithm of measured over predicted.
        double weight = 0;
        std::size_t repeats = 0;
    };
    static bool is_outlier(const Point& point, const std::vector<Point>& points);

    ByPhase<std::vector<Point>> points_;
};

}  // namespace pdlb::predict
