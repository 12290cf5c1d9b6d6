#include "schedule/load.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::schedule {
namespace {

/// A driver loses this fraction of the time for which others keep the cores busy, since its callers must wait for one.
constexpr double launch_delay = 0.15;

}  // namespace

Load Load::of(const Estimate& estimate, const Machine& machine, std::size_t device) {
    const DeviceInfo& info = machine.devices[device];
    const double kernels = estimate.kernel_s * estimate.share;
    Load load{.lanes = estimate.lane_s() / info.lanes};
    // A lone job is helped with its staging, so its time understates the cores' work.
    const double thread_s = std::max(estimate.host_s, estimate.link_s * machine.properties.threads_to_fill_link);
    if (machine.cores > 0) {
        load.host = thread_s / std::max(1.0, machine.cores * machine.properties.staging_efficiency) +
                    estimate.coding_s / machine.cores;
    }
    if (info.kind == DeviceKind::gpu) {
        load.compute = kernels;
        load.link = estimate.link_s;
        load.driver = estimate.launch_s;
    } else if (machine.cores > 0) {
        load.host += kernels * std::min(1.0, double(info.compute_units) / machine.cores);
    }
    return load;
}

Load& Load::add(const Load& other, double times) {
    lanes += times * other.lanes;
    compute += times * other.compute;
    link += times * other.link;
    driver += times * other.driver;
    host += times * other.host;
    return *this;
}

double Load::peak() const {
    return std::max({lanes, compute, link, driver, host});
}

void MachineLoad::add(std::size_t device, const Load& load, double times) {
    devices_[device].add(load, times);
    all_.add(load, times);
}

double MachineLoad::finish_s(std::size_t device, const Load& change, const Load& elsewhere) const {
    const Load load = Load(devices_[device]).add(change);
    Load others = Load(all_).add(devices_[device], -1).add(elsewhere);
    // What others do while it waits does not slow it.
    if (waits_s_[device] > 0) others.host = std::max(0.0, others.host - waits_s_[device]);
    const double driver = load.driver + std::min(load.driver, others.host) * launch_delay;
    const double feeding = std::max({load.link, driver, load.host + others.host});
    // Lanes wait for the cores that others hold, in proportion to their own use of cores.
    const double lanes = load.lanes + (load.lanes > 0 ? others.host * std::clamp(load.host / load.lanes, 0.0, 1.0) : 0);
    // Computing and feeding overlap, but never perfectly: the lesser counts for something as it nears the greater.
    // So a compute-bound GPU keeps a short task that the CPU could run only on the cores that feed the GPU.
    const auto fourth_power = [](double value) { return value * value * value * value; };
    return waits_s_[device] + std::max(lanes, std::sqrt(std::sqrt(fourth_power(load.compute) + fourth_power(feeding))));
}

}  // namespace pdlb::schedule
