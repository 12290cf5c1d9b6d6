#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "job/estimate.hpp"
#include "predict/correction.hpp"
#include "predict/device_history.hpp"
#include "predict/model.hpp"

namespace pdlb::predict {

/// A job as one device's record sees it.
struct JobOnDevice {
    std::uint64_t program = 0;
    std::uint64_t identity = 0;
    ModelledJob modelled;
    bool analysed = true;
};

/// What has been learned of one device, or of several identical ones. For one thread at a time.
class DeviceRecord {
public:
    /// Reads the device's own logs.
    explicit DeviceRecord(const DeviceHistory& history);

    const DeviceHistory& history() const { return history_; }
    bool has_program(std::uint64_t program) const { return programs_.contains(program); }
    /// Does nothing if the program is known by now.
    void add_program(std::uint64_t program, RunLog earlier_runs);
    /// Sets the job's earlier runs beside what the model says of it now, so that they give their measured times.
    void restate(const JobOnDevice& job);
    bool has_probes() const;

    Estimate estimate(const JobOnDevice& job);
    /// It starts at 1, and rises whenever estimates may have changed.
    std::size_t revision() const { return revision_; }

    /// What a run shows about the device as a whole.
    enum class Evidence {
        probe,     ///< It is part of a calibration.
        ordinary,  ///< The model knew what work the job does.
        none,      ///< It may have missed for reasons of the job's own.
    };
    /// True if the estimate of this job, or a factor of the device, has changed by 10% or more.
    bool learn(const JobOnDevice& job, const ByPhase<Bounds>& measured, Evidence evidence);
    /// Appends the runs that are not saved yet.
    void take_new(std::vector<NewRuns>& batch);

private:
    struct Program {
        RunLog log;
        std::optional<ProgramCorrection> correction;  ///< None while it is out of date.
        std::size_t learned = 0;                      ///< Runs in this process.
    };

    bool refit();

    const DeviceHistory history_;
    std::size_t revision_ = 1;
    RunLog probes_;
    RunLog recent_;  // Here a run's `job` is its program, so that each program counts once.
    Costs factors_ = unit_factors;
    bool measured_ = false;  // The factors rest on enough runs to be called a calibration.
    std::map<std::uint64_t, Program> programs_;
};

}  // namespace pdlb::predict
