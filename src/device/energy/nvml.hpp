#pragma once

#include <memory>
#include <optional>
#include <string>

namespace pdlb::device {

/// NVIDIA's management library, which comes with its driver. Where it is missing, nothing is known.
class Nvml {
public:
    Nvml();
    Nvml(const Nvml&) = delete;
    Nvml& operator=(const Nvml&) = delete;
    ~Nvml();

    /// Since the driver was loaded. GPUs before Volta have no such counter.
    std::optional<double> joules(const std::string& pci_address) const;
    /// Whether there are GPUs, and each is known to take several processes at once.
    bool are_gpus_shareable() const;

private:
    template <class... Arguments>
    bool call(const char* name, Arguments... arguments) const;

    std::unique_ptr<void, int (*)(void*)> library_;
    bool is_open_;
};

}  // namespace pdlb::device
