#include "support/host_limits.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <sstream>
#include <string>

#include "support/sysfs.hpp"

namespace pdlb::inline support {
namespace {

/// With no limit, the quota is "max" or -1.
std::optional<double> cores_in_group(const std::filesystem::path& group) {
    const std::string both = sysfs_text(group / "cpu.max");
    std::istringstream text(
        !both.empty() ? both : sysfs_text(group / "cpu.cfs_quota_us") + " " + sysfs_text(group / "cpu.cfs_period_us"));
    double quota = 0;
    double period = 0;
    return text >> quota >> period && quota > 0 && period > 0 ? std::optional(quota / period) : std::nullopt;
}

void tighten(HostLimits& limits, const std::filesystem::path& group) {
    if (const auto cores = cores_in_group(group)) limits.cores = std::min(*cores, limits.cores.value_or(*cores));
    for (const char* file : {"memory.max", "memory.high", "memory.limit_in_bytes"}) {
        constexpr double unlimited = 0x1p62;  // Version 1 gives a number near 2^63.
        const double bytes = sysfs_number(group / file).value_or(unlimited);
        if (bytes < unlimited)
            limits.memory_bytes = std::min(std::size_t(bytes), limits.memory_bytes.value_or(SIZE_MAX));
    }
}

}  // namespace

HostLimits HostLimits::read(const std::filesystem::path& membership, const std::filesystem::path& mounts) {
    HostLimits limits;
    std::ifstream lines(membership);
    // Each line is like "4:cpu,cpuacct:/docker/1f2e" or, in version 2, "0::/docker/1f2e".
    for (std::string number, controllers, path;
         std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
        const std::string listed = "," + controllers + ",";
        for (const std::string controller : {"", "cpu", "memory"}) {
            if (listed.find("," + controller + ",") == std::string::npos) continue;
            // A container may have its own group mounted as the root, and then the rest of the path is missing.
            std::filesystem::path group = mounts / controller;
            tighten(limits, group);
            for (const auto& name : std::filesystem::path(path).relative_path()) tighten(limits, group /= name);
        }
    }
    return limits;
}

const HostLimits& HostLimits::of_this_process() {
    static const HostLimits limits = read("/proc/self/cgroup", sysfs_root() / "fs/cgroup");
    return limits;
}

HostMemory HostMemory::now() {
    HostMemory memory;
    std::ifstream lines("/proc/meminfo");
    std::size_t kibibytes = 0;
    for (std::string name, unit; memory.available_bytes == 0 && lines >> name >> kibibytes >> unit;) {
        if (name == "MemTotal:") memory.total_bytes = kibibytes * 1024;
        if (name == "MemAvailable:") memory.available_bytes = kibibytes * 1024;
    }
    return memory;
}

unsigned usable_cores() {
    cpu_set_t allowed;
    const double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : CPU_SETSIZE;
    return unsigned(std::min(cores, std::ceil(HostLimits::of_this_process().cores.value_or(cores))));
}

std::optional<std::size_t> host_memory_for_jobs() {
    constexpr std::size_t for_drivers = std::size_t{256} << 20U;  // Most of it is their compilers'.
    const std::optional<std::size_t> limit = HostLimits::of_this_process().memory_bytes;
    if (!limit || *limit >= std::size_t(sysconf(_SC_PHYS_PAGES)) * std::size_t(sysconf(_SC_PAGESIZE)))
        return std::nullopt;
    return std::max(*limit / 4, (*limit - std::min(*limit, for_drivers)) / 8 * 7);
}

}  // namespace pdlb::inline support
