#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "predict/costs.hpp"

namespace pdlb::predict {

/// What a measurement says of a time on an idle device. A disturbed one gives only a range.
struct Bounds {
    double low = 0;
    double high = std::numeric_limits<double>::infinity();

    bool exact() const { return low == high; }
};

/// One measured job.
struct MeasuredRun {
    std::uint64_t job = 0;  ///< Runs with the same are repeats.
    Costs modelled;         ///< Before any factor, so that a later calibration leaves the run true.
    ByPhase<Bounds> measured;
};

/// Allows for other jobs, a batch and a first launch's compile.
ByPhase<Bounds> bounds_of(const Timing& timing);

/// The latest runs of one program on one device, or those from which a device's factors are fitted.
class RunLog {
public:
    static constexpr std::size_t max_runs = 96;
    static constexpr std::size_t max_repeats = 3;

    /// A job's repeats, for one phase: the middle one, or of two the quicker, since disturbances only add time.
    struct Typical {
        const MeasuredRun* run = nullptr;
        std::size_t repeats = 0;
    };

    void add(const MeasuredRun& run);
    /// Gives the job's runs these modelled costs. False if they had them.
    bool restate(std::uint64_t job, const Costs& modelled);
    const std::vector<MeasuredRun>& runs() const { return runs_; }
    /// Valid until the next `add`.
    std::vector<Typical> typical(Phase phase) const;
    /// The runs added since the last call that are still held.
    std::vector<MeasuredRun> take_new();

private:
    std::vector<MeasuredRun> runs_;  // Oldest first.
    std::size_t new_ = 0;
};

}  // namespace pdlb::predict
