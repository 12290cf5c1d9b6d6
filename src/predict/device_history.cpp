#include "predict/device_history.hpp"

#include "support/digest.hpp"

namespace pdlb::predict {
namespace {

/// The model of the first release.
constexpr std::uint64_t earlier_checksum = 0x84ddb3c6c415f35f;
/// The shipped model's costs over that one's: the medians over the jobs of models/reference.csv.
constexpr Costs cpu_ratios{{0.78, 0.65, 0.54, 0.71, 0.45, 0.47, 0.48, 0.32}};
constexpr Costs gpu_ratios{{0.91, 0.84, 1.01, 0.75, 0.26, 1.05, 0.46, 0.34}};

std::uint64_t device_key(const DeviceInfo& device, std::uint64_t model_checksum) {
    Hasher hasher;
    hasher.add(device.name).add(device.platform).add(device.driver).add(device.compute_units);
    hasher.add(static_cast<std::uint64_t>(device.kind)).add(std::uint64_t{device.shares_host_memory});
    return hasher.add(model_checksum).digest().low;
}

}  // namespace

DeviceHistory::DeviceHistory(History& history, const DeviceInfo& device, const Model& model)
    : history_(history), kind_(device.kind), key_(device_key(device, model.checksum())) {
    if (model.checksum() == Model::embedded().checksum()) earlier_key_ = device_key(device, earlier_checksum);
}

RunLog DeviceHistory::load(std::uint64_t program) const {
    RunLog own = history_.load({key_, program});
    if (!earlier_key_) return own;
    RunLog earlier = history_.load({*earlier_key_, program});
    // That release had no tuning, so its runs also serve the key that a program has without it.
    if (earlier.runs().empty()) earlier = history_.load({*earlier_key_, ~program});
    if (earlier.runs().empty()) return own;
    RunLog both;
    for (MeasuredRun run : earlier.runs()) {
        for (const Cost cost : all_costs)
            run.modelled[cost] *= (kind_ == DeviceKind::cpu ? cpu_ratios : gpu_ratios)[cost];
        both.add(run);
    }
    for (const MeasuredRun& run : own.runs()) both.add(run);
    both.take_new();
    return both;
}

}  // namespace pdlb::predict
