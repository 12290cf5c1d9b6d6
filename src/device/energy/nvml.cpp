#include "device/energy/nvml.hpp"

#include <dlfcn.h>

namespace pdlb::device {

/// Its functions return zero for success.
template <class... Arguments>
bool Nvml::call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library_.get(), name));
    return function != nullptr && function(arguments...) == 0;
}

Nvml::Nvml() : library_(dlopen("libnvidia-ml.so.1", RTLD_LAZY), dlclose), is_open_(library_ && call("nvmlInit_v2")) {}

Nvml::~Nvml() {
    if (is_open_) call("nvmlShutdown");
}

std::optional<double> Nvml::joules(const std::string& pci_address) const {
    void* device = nullptr;
    unsigned long long millijoules = 0;
    const bool is_known = is_open_ && call("nvmlDeviceGetHandleByPciBusId_v2", pci_address.c_str(), &device) &&
                          call("nvmlDeviceGetTotalEnergyConsumption", device, &millijoules);
    return is_known ? std::optional(double(millijoules) / 1e3) : std::nullopt;
}

bool Nvml::are_gpus_shareable() const {
    constexpr int default_mode = 0;
    unsigned count = 0;
    if (!is_open_ || !call("nvmlDeviceGetCount_v2", &count)) return false;
    for (unsigned index = 0; index < count; ++index) {
        void* device = nullptr;
        int mode = -1;
        if (!call("nvmlDeviceGetHandleByIndex_v2", index, &device) ||
            !call("nvmlDeviceGetComputeMode", device, &mode) || mode != default_mode)
            return false;
    }
    return count > 0;
}

}  // namespace pdlb::device
