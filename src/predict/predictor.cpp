#include "predict/predictor.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <utility>

#include "predict/probes.hpp"

namespace pdlb::predict {

struct Forecast {
    struct OnDevice {
        JobOnDevice job;
        double link_s = 0;
        // A cache, under the predictor's mutex. It is valid while `revision` equals the record's.
        mutable Estimate estimate;
        mutable std::size_t revision = 0;  ///< Of the device's record, when `estimate` was made.
    };

    std::vector<OnDevice> devices;
    mutable std::vector<std::atomic<std::size_t>> observed;  ///< By device.
    mutable std::vector<std::atomic<std::size_t>> changes;   ///< Likewise: a hash of the last run's variants.
    double launches = 0;
    double coding_s = 0;
    DeviceRecord::Evidence evidence = DeviceRecord::Evidence::none;
    bool is_bounded = false;
};

bool is_bounded(const Forecast& forecast) {
    return forecast.is_bounded;
}

namespace {

constexpr std::size_t max_remembered_forecasts = 4096;
constexpr std::chrono::seconds saving_period{2};

double measured_launches(const Timing& timing) {
    std::size_t launches = 0;
    for (const KernelTime& kernel : timing.kernels) launches += kernel.launches;
    return double(launches);
}

}  // namespace

Predictor::Predictor(const std::vector<DeviceInfo>& devices, const PredictorOptions& options)
    : Predictor(devices, options, options.model.empty() ? Model::embedded() : Model::from_file(options.model)) {}

Predictor::Predictor(const std::vector<DeviceInfo>& devices, const PredictorOptions& options, Model model)
    : model_(std::move(model)),
      link_bytes_per_s_(options.machine.value_or(MachineProperties()).link_bytes_per_s),
      paper_(options.paper),
      learns_(options.learn && !options.paper),
      history_(learns_ ? options.home.state : std::filesystem::path(), options.warn) {
    for (const DeviceInfo& device : devices) {
        const DeviceHistory past(history_, device, model_);
        Hardware hardware = Hardware::of(device);
        if (options.machine && !device.shares_host_memory) hardware.link = Link::of(*options.machine, options.cores);
        devices_.push_back({device, hardware, &records_.try_emplace(past.key(), past).first->second});
    }
}

Predictor::~Predictor() {
    saver_ = {};
    constexpr int tries = 5;
    for (int tried = 0; tried < tries && !save();) ++tried;
}

std::shared_ptr<const Forecast> Predictor::forecast(const JobSpec& job, const JobProfile& profile,
                                                    const kernel::ProgramAnalysis* analysis) {
    const Digest shape = job_shape(job, profile);
    {
        const std::lock_guard lock(mutex_);
        if (const auto found = remembered_.find(shape); found != remembered_.end()) return found->second;
    }
    const JobWork work = describe_job(job, profile, analysis);
    // Times with tuning say little about those without.
    const std::uint64_t program = job.tune || is_probe(work) ? work.program_key() : ~work.program_key();
    auto result = forecast(work, shape.low, program, [&](const DeviceInfo& device) {
        return job.tune && analysis != nullptr ? as_first_tuned(work, profile, *analysis, device) : std::nullopt;
    });
    const std::lock_guard lock(mutex_);
    if (remembered_.size() >= max_remembered_forecasts) remembered_.clear();
    remembered_.emplace(shape, result);
    return result;
}

std::shared_ptr<const Forecast> Predictor::forecast(const JobWork& work, std::uint64_t identity) {
    return forecast(work, identity, work.program_key(), [](const DeviceInfo&) { return std::nullopt; });
}

std::shared_ptr<const Forecast> Predictor::forecast(
    const JobWork& work, std::uint64_t identity, std::uint64_t program,
    const std::function<std::optional<JobWork>(const DeviceInfo&)>& work_on) {
    using enum DeviceRecord::Evidence;
    const bool analysed = std::ranges::all_of(work.kernels, &KernelWork::analysed);
    const double moved = work.data.borrowed_in + work.data.borrowed_out + work.data.loaded + work.data.delivered;

    auto result = std::make_shared<Forecast>();
    result->observed = std::vector<std::atomic<std::size_t>>(devices_.size());
    result->changes = std::vector<std::atomic<std::size_t>>(devices_.size());
    result->launches = work.launches();
    result->coding_s = work.coding_s;
    result->is_bounded = work.is_bounded();
    result->evidence = is_probe(work) && analysed ? probe : work.is_guess() ? none : ordinary;
    for (const auto& [info, hardware, record] : devices_) {
        ModelledJob modelled;
        if (paper_) {
            modelled.costs[Cost::compute] = model_.paper_seconds(work, hardware.kind);
        } else {
            const std::optional<JobWork> tuned = work_on(info);
            modelled = model_.predict(tuned ? *tuned : work, hardware);
        }
        result->devices.push_back(
            {{program, identity, modelled, analysed}, hardware.shares_host_memory ? 0 : moved / link_bytes_per_s_});
        recall(*record, result->devices.back().job);
    }
    return result;
}

Estimate Predictor::estimate(const Forecast& forecast, std::size_t device) const {
    const std::lock_guard lock(mutex_);
    const auto& [job, link_s, estimate, revision] = forecast.devices[device];
    DeviceRecord& record = *devices_[device].record;
    if (std::exchange(revision, record.revision()) == record.revision()) return estimate;
    estimate = record.estimate(job);
    estimate.link_s = std::min(link_s, estimate.host_s);
    estimate.coding_s = forecast.coding_s;
    return estimate;
}

bool Predictor::observe(const Forecast& forecast, std::size_t device, const Timing& timing) {
    if (timing.explored) return false;
    const ByPhase<Bounds> measured = bounds_of(timing);
    if (!learns_ || (timing.batched && measured[Phase::kernels].low + measured[Phase::data].low == 0)) return false;
    // A loop of steps that ends by its data makes more or fewer launches than were foreseen.
    // What tuning gained says nothing about the device either.
    const auto is_as_written = [](const KernelTime& kernel) { return kernel.changes.empty(); };
    const bool foreseen = !timing.batched && measured_launches(timing) == forecast.launches &&
                          std::ranges::all_of(timing.kernels, is_as_written);

    // Of a stream of repeats, the first few and then a sample are enough.
    // They count anew when tuning has found other variants.
    std::size_t changes = 0;
    for (const KernelTime& kernel : timing.kernels) {
        for (const std::string& change : kernel.changes) changes = 31 * changes + std::hash<std::string>()(change);
    }
    if (forecast.changes[device].exchange(changes) != changes) forecast.observed[device] = 0;
    const std::size_t observed = ++forecast.observed[device];
    constexpr std::size_t first_few = 8;
    if (observed > first_few && observed % 32 != 0) return false;
    const std::lock_guard lock(mutex_);
    if (!saver_.joinable()) saver_ = std::jthread([this](const std::stop_token& stop) { keep_saving(stop); });
    return devices_[device].record->learn(forecast.devices[device].job, measured,
                                          foreseen ? forecast.evidence : DeviceRecord::Evidence::none);
}

bool Predictor::needs_calibration(std::size_t device) const {
    const std::lock_guard lock(mutex_);
    return learns_ && !devices_[device].record->has_probes();
}

/// Reads a program's earlier runs when its first job is forecast, so that no worker waits for the disk.
void Predictor::recall(DeviceRecord& record, const JobOnDevice& job) {
    std::unique_lock lock(mutex_);
    if (!record.has_program(job.program)) {
        lock.unlock();
        RunLog log = record.history().load(job.program);
        lock.lock();
        record.add_program(job.program, std::move(log));
    }
    record.restate(job);
}

void Predictor::keep_saving(const std::stop_token& stop) {
    std::mutex sleeping;
    std::unique_lock lock(sleeping);
    std::condition_variable_any stopped;
    while (!stopped.wait_for(lock, stop, saving_period, [&] { return stop.stop_requested(); })) save();
}

/// False if the history was busy. The runs are then tried again before any newer ones are taken.
bool Predictor::save() {
    if (!history_.save(unsaved_)) return false;
    unsaved_.clear();
    {
        const std::lock_guard lock(mutex_);
        for (auto& [key, record] : records_) record.take_new(unsaved_);
    }
    if (!history_.save(unsaved_)) return false;
    unsaved_.clear();
    return true;
}

}  // namespace pdlb::predict
