#include "device/energy/energy_meter.hpp"

#include <dlfcn.h>

#include <memory>
#include <utility>

#include "support/sysfs.hpp"

namespace pdlb::device {
namespace {

/// NVIDIA's management library, which comes with its driver. Its functions return zero for success.
class Nvml {
public:
    Nvml() : is_open_(library_ && call("nvmlInit_v2")) {}
    Nvml(const Nvml&) = delete;
    Nvml& operator=(const Nvml&) = delete;
    ~Nvml() {
        if (is_open_) call("nvmlShutdown");
    }

    /// Since the driver was loaded. GPUs before Volta have no such counter.
    std::optional<double> joules(const std::string& pci_address) const {
        void* device = nullptr;
        unsigned long long millijoules = 0;
        const bool is_known = is_open_ && call("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &device) &&
                              call("nvmlDeviceGetTotalEnergyConsumption", device, &millijoules);
        return is_known ? std::optional(double(millijoules) / 1e3) : std::nullopt;
    }

private:
    template <class... Arguments>
    bool call(const char* name, Arguments... arguments) const {
        const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_.get(), name));
        return function != nullptr && function(arguments...) == 0;
    }

    std::unique_ptr<void, int (*)(void*)> library_{dlopen("libnvidia-ml.so.1", RTLD_LAZY), dlclose};
    bool is_open_;
};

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
