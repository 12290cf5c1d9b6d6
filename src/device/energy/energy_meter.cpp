#include "device/energy/energy_meter.hpp"

#include <memory>
#include <utility>

#include "device/energy/nvml.hpp"
#include "support/sysfs.hpp"

namespace pdlb::device {
namespace {

std::optional<double> rapl_joules(const std::filesystem::path& file) {
    const std::optional<double> microjoules = sysfs_number(file);
    return microjoules ? std::optional(*microjoules / 1e6) : std::nullopt;
}

}  // namespace

EnergyMeter::EnergyMeter(const std::vector<DeviceInfo>& devices) : devices_(devices.size()) {
    std::vector<std::size_t> cpus;
    std::shared_ptr<Nvml> nvml;
    for (std::size_t device = 0; device < devices.size(); ++device) {
        const DeviceInfo& info = devices[device];
        // One with no name is known only from a journal.
        if (info.kind == DeviceKind::cpu && !info.name.empty()) cpus.push_back(device);
        if (info.kind == DeviceKind::cpu || info.pci_address.empty()) continue;
        if (!nvml) nvml = std::make_shared<Nvml>();
        counters_.push_back({{device}, [nvml, address = info.pci_address] { return nvml->joules(address); }});
    }
    for (const std::filesystem::path& zone : sysfs_class("powercap")) {
        // Other zones are parts of a package, the whole platform, or a package seen a second way.
        if (!zone.filename().string().starts_with("intel-rapl:") || !sysfs_text(zone / "name").starts_with("package"))
            continue;
        counters_.push_back({cpus, [zone] { return rapl_joules(zone / "energy_uj"); },
                             rapl_joules(zone / "max_energy_range_uj").value_or(0)});
    }
}

std::vector<std::optional<double>> EnergyMeter::joules() {
    std::vector<std::optional<double>> totals(devices_);
    for (Counter& counter : counters_) {
        if (!counter.last_j) continue;
        const double before_j = *std::exchange(counter.last_j, counter.read_j());
        if (!counter.last_j) continue;
        const double gain_j = *counter.last_j - before_j + (*counter.last_j < before_j ? counter.range_j : 0);
        if (gain_j < 0) counter.last_j.reset();
        counter.total_j += gain_j;
        for (const std::size_t device : counter.devices) {
            totals[device] = totals[device].value_or(0) + counter.total_j / double(counter.devices.size());
        }
    }
    for (const Counter& counter : counters_) {
        for (const std::size_t device : counter.devices) {
            if (!counter.last_j) totals[device].reset();
        }
    }
    return totals;
}

}  // namespace pdlb::device
