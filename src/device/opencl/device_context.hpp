#pragma once

#include "device/opencl/copy_pool.hpp"
#include "device/opencl/device_memory.hpp"
#include "device/opencl/discovery.hpp"
#include "device/opencl/driver_gate.hpp"
#include "device/opencl/pinned_memory.hpp"
#include "device/opencl/pocl_launch.hpp"
#include "device/opencl/program_cache.hpp"
#include "device/opencl/staging_slots.hpp"
#include "device/opencl/tuner.hpp"

namespace pdlb::device {

/// What a device's lanes share.
struct DeviceContext {
    DeviceContext(const FoundDevice& found, const Home& home, CopyPool& shared_copy_pool, TuningStore tunings,
                  PageSource staging_pages = {});

    const DeviceInfo info;
    const bool is_pocl_cpu;
    const bool is_stand_in;  ///< A CPU device that takes a GPU's data path, for tests.
    const cl::Device device;
    const cl::Context context;
    const std::size_t max_group_items;
    const std::vector<std::size_t> max_group_extents;
    const std::size_t local_memory_bytes;
    ProgramCache programs;
    DeviceMemory memory;
    const std::shared_ptr<PinnedMemory> pinned;
    CopyPool& copy_pool;
    StagingSlots staging_slots;
    DriverGate gate;
    std::atomic<unsigned> long_jobs = 0;  ///< Running jobs that have `has_long_kernels`.
    LaunchExclusion stand_in_launches;
    Tuner tuner;
};

}  // namespace pdlb::device
