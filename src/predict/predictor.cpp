#include "predict/predictor.hpp"

#include <algorithm>
#include <utility>

namespace pdlb::core {

struct Forecast {
    std::vector<Estimate> estimates;  ///< By device.
};

namespace {

/// From the launch sizes and the data alone.
Estimate coarse_estimate(const JobProfile& profile, const DeviceInfo& device) {
    const bool gpu = device.kind == DeviceKind::gpu;
    const double cycles_per_s = 1e6 * std::max(device.clock_mhz, 1000U) * device.compute_units * (gpu ? 64 : 1);
    const double memory_bytes_per_s = gpu ? 500e9 : 20e9;
    constexpr double cycles_per_item = 100;

    Estimate estimate;
    for (const KernelUse& use : profile.kernels) {
        for (const Launch& launch : use.samples) {
            const double weight = double(use.launches) / double(use.samples.size());
            estimate.kernel_s += weight * launch.global.count() * cycles_per_item / cycles_per_s;
        }
    }
    estimate.kernel_s += double(profile.filled) / memory_bytes_per_s;
    estimate.launch_s = 20e-6 + double(profile.launches + profile.waits) * (gpu ? 5e-6 : 20e-6);
    estimate.host_s = double(profile.loaded + profile.delivered) / 2e9;
    if (!device.shares_host_memory) {
        const double staged = double(profile.borrowed_in) + double(profile.borrowed_out);
        estimate.host_s += staged / 6e9;
        estimate.link_s = (staged + double(profile.loaded) + double(profile.delivered)) / 25e9;
    }
    return estimate;
}

}  // namespace

Predictor::Predictor(std::vector<DeviceInfo> devices, [[maybe_unused]] PredictorOptions options)
    : devices_(std::move(devices)) {}

Predictor::~Predictor() = default;

std::shared_ptr<const Forecast> Predictor::forecast(const JobSpec&, const JobProfile& profile, const ProgramAnalysis*) {
    auto result = std::make_shared<Forecast>();
    for (const DeviceInfo& device : devices_) result->estimates.push_back(coarse_estimate(profile, device));
    return result;
}

Estimate Predictor::estimate(const Forecast& forecast, std::size_t device) const {
    return forecast.estimates[device];
}

bool Predictor::observe(const Forecast&, std::size_t, const Timing&) {
    return false;
}

}  // namespace pdlb::core
