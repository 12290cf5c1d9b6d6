#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "job/device_info.hpp"
#include "job/estimate.hpp"
#include "job/machine_properties.hpp"
#include "job/outcome.hpp"
#include "job/profile.hpp"
#include "kernel/analysis/analysis.hpp"
#include "predict/device_record.hpp"
#include "support/home.hpp"
#include "support/host_limits.hpp"
#include "support/warn.hpp"

namespace pdlb::predict {

struct PredictorOptions {
    std::filesystem::path model;  ///< Empty for the embedded one.
    Home home;                    ///< Holds the history and the calibrations.
    bool learn = true;            ///< False: the history is neither read nor written, and nothing is observed.
    Warn warn;
    bool paper = false;  ///< Predict by the paper's forests: nine static counts and the input size, and no history.
    /// Gives the speed of transfers. With none, they are as fast as when the model was fitted.
    std::optional<MachineProperties> machine;
    unsigned cores = usable_cores();
};

/// The model's view of one job, before any correction by measured times. Immutable; alike jobs may share one.
struct Forecast;
/// Whether the job's work is known beforehand. If not, it may take any time, or never end.
bool is_bounded(const Forecast& forecast);

/// Predicts each job's time on each device, and learns from measured times. Safe from any thread.
class Predictor {
public:
    /// Throws InputError for a model that cannot be read. Trouble with the history only warns.
    Predictor(const std::vector<DeviceInfo>& devices, const PredictorOptions& options);
    /// With a model that is in memory, in place of `options.model`.
    Predictor(const std::vector<DeviceInfo>& devices, const PredictorOptions& options, Model model);
    /// Saves what was learned.
    ~Predictor();

    /// `analysis` is null for a job with no program.
    std::shared_ptr<const Forecast> forecast(const JobSpec& job, const JobProfile& profile,
                                             const kernel::ProgramAnalysis* analysis);
    /// For a job that is described already. Jobs with one `identity` are repeats of each other.
    std::shared_ptr<const Forecast> forecast(const JobWork& work, std::uint64_t identity);
    /// The best estimate by what is known now.
    Estimate estimate(const Forecast& forecast, std::size_t device) const;
    /// Learns from a job that succeeded. True if estimates have moved enough to be worth asking for again.
    bool observe(const Forecast& forecast, std::size_t device, const Timing& timing);
    /// Whether the jobs of probes.hpp have yet to be observed on a device, and would be learned from.
    bool needs_calibration(std::size_t device) const;
    /// It keeps nothing unless the predictor learns.
    History& history() { return history_; }

private:
    struct Device {
        DeviceInfo info;
        Hardware hardware;
        DeviceRecord* record = nullptr;
    };

    /// `work_on` gives the job's work on a device, if tuning changes it there.
    std::shared_ptr<const Forecast> forecast(const JobWork& work, std::uint64_t identity, std::uint64_t program,
                                             const std::function<std::optional<JobWork>(const DeviceInfo&)>& work_on);
    void recall(DeviceRecord& record, const JobOnDevice& job);
    void keep_saving(const std::stop_token& stop);
    bool save();

    const Model model_;
    const double link_bytes_per_s_;
    const bool paper_;
    const bool learns_;
    History history_;
    std::vector<Device> devices_;
    std::vector<NewRuns> unsaved_;  // The saver's own.

    mutable std::mutex mutex_;
    std::map<std::uint64_t, DeviceRecord> records_;
    std::map<Digest, std::shared_ptr<const Forecast>> remembered_;
    std::jthread saver_;
};

}  // namespace pdlb::predict
