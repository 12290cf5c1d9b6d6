#pragma once

#include <mutex>

#include "device/opencl/device.hpp"
#include "job/machine_properties.hpp"

namespace pdlb::runtime {

/// Measures a machine's properties, and keeps them in the cache for later executors. Safe from any thread.
class MachineProbe {
public:
    MachineProbe(const std::vector<DeviceInfo>& devices, const Home& home);

    /// As last measured with these GPUs and this many cores.
    MachineProperties properties() const;
    void note_gpu_opening(double seconds);
    /// Times a GPU's link, and copies by one core and by all. It needs an idle machine for about half a second.
    void measure_transfers(device::Device& gpu);

private:
    void save(const MachineProperties& measured) const;

    DiskCache cache_;
    Digest key_;
    std::mutex mutex_;
};

}  // namespace pdlb::runtime
