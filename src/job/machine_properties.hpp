#pragma once

namespace pdlb::inline job {

/// What no driver reports of a machine. Until runtime/machine_probe.hpp has measured them, they are those of a host
/// with an H100 and 16 Xeon cores.
struct MachineProperties {
    double link_bytes_per_s = 48e9;    ///< From pinned memory to a GPU.
    double threads_to_fill_link = 7;   ///< Staging threads that the link can keep up with.
    double staging_efficiency = 0.25;  ///< Memory limits copying: n threads stage data as fast as 0.25 n would alone.
    double gpu_opening_s = 0.15;       ///< The time to open a GPU's context.
};

}  // namespace pdlb::inline job
