#pragma once

#include "opencl/copy_crew.hpp"
#include "opencl/device_memory.hpp"
#include "opencl/discovery.hpp"
#include "opencl/driver_gate.hpp"
#include "opencl/pinned_memory.hpp"
#include "opencl/pocl_launch.hpp"
#include "opencl/program_cache.hpp"

namespace pdlb::core {

/// What a device's lanes share.
struct DeviceContext {
    DeviceContext(const FoundDevice& found, const Home& home, CopyCrew& copy_crew);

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
    CopyCrew& crew;
    DriverGate gate;
    LaunchExclusion stand_in_launches;
};

}  // namespace pdlb::core
