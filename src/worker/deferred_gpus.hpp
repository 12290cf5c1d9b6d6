#pragma once

// NVIDIA's driver takes 0.1 s to start, and as long again to end, and the loader starts one driver after another. With
// an earlier worker's record of the drivers and the GPUs, a worker runs jobs on the CPU while that driver starts, or
// starts it only to open a GPU.

#include <optional>
#include <vector>

#include "device/opencl/discovery.hpp"
#include "support/digest.hpp"

namespace pdlb::worker {

/// As `device::discover_devices`, and it renews the record.
std::vector<device::FoundDevice> discover_and_record_devices();

/// Likewise, but sooner if there is a fresh record: the GPUs then have no handle yet. Their driver starts in the
/// background, or is deferred for `few_jobs` that are not known to be long. It must be the process's first use of
/// OpenCL.
std::vector<device::FoundDevice> discover_by_record(const std::optional<Digest>& few_jobs);

/// Remembers whether these jobs are too long for the CPU alone. A deferred driver starts 50 ms late, which their next
/// run is then spared.
void note_cpu_time(const Digest& few_jobs, double seconds);

/// Whether this process has deferred GPUs, and has not begun to start their driver.
bool is_driver_deferred();
void wait_while_driver_is_deferred();

}  // namespace pdlb::worker
