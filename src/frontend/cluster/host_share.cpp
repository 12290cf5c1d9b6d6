#include "frontend/cluster/host_share.hpp"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <functional>
#include <optional>
#include <system_error>

#include "pdlb/error.hpp"
#include "support/settings.hpp"

namespace pdlb::cluster {
namespace {

void check_binding(int result) {
    if (result != 0) throw Error("cannot share out the host's cores: " + std::generic_category().message(errno));
}

bool has_hardware(const std::vector<DeviceInfo>& devices, const DeviceInfo& device) {
    return std::ranges::any_of(devices, std::bind_front(is_same_hardware, std::cref(device)));
}

}  // namespace

Cores allowed_cores(bool keeps_binding) {
    const bool is_under_mpirun = env::ompi_comm_world_size.find() != nullptr;
    cpu_set_t set;
    check_binding(sched_getaffinity(is_under_mpirun && !keeps_binding ? getppid() : 0, sizeof set, &set));
    Cores cores;
    for (int core = 0; core < CPU_SETSIZE; ++core) {
        if (CPU_ISSET(core, &set)) cores.push_back(core);
    }
    return cores;
}

Cores share_of_cores(const std::vector<Cores>& allowed, std::size_t rank) {
    const Cores& cores = allowed[rank];
    const std::ptrdiff_t sharers = std::ranges::count(allowed, cores);
    const std::ptrdiff_t place = std::count(allowed.begin(), allowed.begin() + std::ptrdiff_t(rank), cores);
    const std::ptrdiff_t first = std::ssize(cores) * place / sharers;
    return {cores.begin() + first, cores.begin() + std::max(first + 1, std::ssize(cores) * (place + 1) / sharers)};
}

void confine_to(const Cores& cores) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const int core : cores) CPU_SET(core, &set);
    check_binding(sched_setaffinity(0, sizeof set, &set));
}

/// Slurm may show each task only its own GPU, which all of them then call gpu0.
bool is_same_hardware(const DeviceInfo& first, const DeviceInfo& second) {
    if (first.kind != second.kind || first.pci_address != second.pci_address) return false;
    return first.kind == DeviceKind::cpu || !first.pci_address.empty() || first.id == second.id;
}

std::vector<DeviceInfo> share_of_devices(const std::vector<std::vector<DeviceInfo>>& seen, std::size_t rank) {
    std::vector<DeviceInfo> dealt;
    std::vector<std::vector<DeviceInfo>> gpus(seen.size());
    for (const std::vector<DeviceInfo>& devices : seen) {
        for (const DeviceInfo& device : devices) {
            if (device.kind == DeviceKind::cpu || has_hardware(dealt, device)) continue;
            std::optional<std::size_t> taker;
            for (std::size_t other = 0; other < seen.size(); ++other) {
                if (has_hardware(seen[other], device) && (!taker || gpus[other].size() < gpus[*taker].size()))
                    taker = other;
            }
            gpus[*taker].push_back(dealt.emplace_back(device));
        }
    }
    std::vector<DeviceInfo> share = seen[rank];
    std::erase_if(share, [&](const DeviceInfo& device) {
        return device.kind == DeviceKind::gpu && !has_hardware(gpus[rank], device);
    });
    if (share.empty()) share.push_back(seen[rank][rank % seen[rank].size()]);
    return share;
}

}  // namespace pdlb::cluster
