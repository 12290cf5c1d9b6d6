#pragma once

#include <vector>

#include "job/device_info.hpp"

// How the ranks on one host share it out. Each list of lists has one for each of those ranks.

namespace pdlb::cluster {

using Cores = std::vector<int>;

/// The cores that this rank may take its share from. Open MPI's mpirun binds a rank to one core or socket unasked, so
/// under it they are the launcher's own, unless `keeps_binding`. Any other binding is deliberate.
Cores allowed_cores(bool keeps_binding);
/// Ranks with the same allowed cores divide them evenly, and each gets at least one.
Cores share_of_cores(const std::vector<Cores>& allowed, std::size_t rank);
/// For the workers that this thread starts.
void confine_to(const Cores& cores);

/// Whether two ranks of a host that use these devices use the same hardware.
bool is_same_hardware(const DeviceInfo& first, const DeviceInfo& second);
/// Each rank keeps the CPU devices, which run on its cores. Each GPU goes to the rank with the fewest so far, of those
/// that see it. A rank that would have no device shares a GPU.
std::vector<DeviceInfo> share_of_devices(const std::vector<std::vector<DeviceInfo>>& seen, std::size_t rank);

}  // namespace pdlb::cluster
