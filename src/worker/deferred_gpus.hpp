#pragma once

// NVIDIA's driver takes 0.1 s to start, and as long again to end. So a worker lists its GPUs from a record of an
// earlier worker's, and starts that driver only when it opens one of them.

#include <vector>

#include "device/opencl/discovery.hpp"

namespace pdlb::worker {

/// As `device::discover_devices`, and it renews the record.
std::vector<device::FoundDevice> discover_and_record_devices();

/// Likewise, but if there is a fresh record, only PoCL starts, and the GPUs have no handle yet. It must be the
/// process's first use of OpenCL.
std::vector<device::FoundDevice> discover_with_deferred_gpus();

/// Whether this process has deferred GPUs, and has not begun to start their driver.
bool is_driver_deferred();
void wait_while_driver_is_deferred();

}  // namespace pdlb::worker
