#pragma once

#include <cstddef>
#include <filesystem>
#include <optional>

namespace pdlb::inline support {

/// What the control groups of a container or a batch system allow a process.
struct HostLimits {
    std::optional<double> cores;
    std::optional<std::size_t> memory_bytes;

    /// The tightest of each on the way from the process's groups to the root, for versions 1 and 2 of cgroups.
    /// `membership` is a file like /proc/self/cgroup, and `mounts` a folder like /sys/fs/cgroup.
    static HostLimits read(const std::filesystem::path& membership, const std::filesystem::path& mounts);
    /// Read once.
    static const HostLimits& of_this_process();
};

/// The whole machine's.
struct HostMemory {
    std::size_t total_bytes = 0;
    std::size_t available_bytes = 0;  ///< Without swapping.

    static HostMemory now();
};

/// The hardware threads that this process can keep busy, by its affinity and its limits.
unsigned usable_cores();
/// What jobs' data may take of the memory that this process is limited to. None if there is no such limit.
std::optional<std::size_t> host_memory_for_jobs();

}  // namespace pdlb::inline support
