#include "runtime/machine_probe.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "device/opencl/streaming_source.hpp"
#include "support/clock.hpp"
#include "support/host_limits.hpp"
#include "support/log.hpp"

namespace pdlb::runtime {
namespace {

constexpr std::size_t most_probe_bytes = std::size_t{128} << 20U;

template <class Copy>
double best_bytes_per_s(std::size_t bytes, const Copy& copy) {
    double best_s = HUGE_VAL;
    for (int round = 0; round < 4; ++round) {
        Stopwatch watch;
        copy();
        best_s = std::min(best_s, watch.lap());
    }
    return double(bytes) / best_s;
}

}  // namespace

MachineProbe::MachineProbe(const std::vector<DeviceInfo>& devices, const Home& home) : cache_(home, "machine-1") {
    Hasher hasher;
    for (const DeviceInfo& device : devices) {
        if (device.kind == DeviceKind::gpu) hasher.add(device.name).add(device.driver);
    }
    key_ = hasher.add(usable_cores()).digest();
}

MachineProperties MachineProbe::properties() const {
    MachineProperties known;
    const std::string bytes = cache_.load(key_).value_or("");
    if (bytes.size() == sizeof known) std::memcpy(&known, bytes.data(), sizeof known);
    return known;
}

void MachineProbe::save(const MachineProperties& measured) const {
    cache_.store(key_, {reinterpret_cast<const char*>(&measured), sizeof measured});
}

void MachineProbe::note_gpu_opening(double seconds) {
    const std::lock_guard lock(mutex_);
    MachineProperties known = properties();
    // One slow opening counts for half, and a usual one costs no write.
    const double before_s = std::exchange(known.gpu_opening_s, (known.gpu_opening_s + seconds) / 2);
    if (std::abs(known.gpu_opening_s - before_s) > 5e-3) save(known);
}

void MachineProbe::measure_transfers(device::Device& gpu) {
    const std::lock_guard lock(mutex_);
    const std::size_t size = std::min(most_probe_bytes, host_memory_for_jobs().value_or(SIZE_MAX) / 16);
    const std::vector<std::byte> data(size);
    const device::StreamingSource source(data);
    const std::shared_ptr<std::byte> pinned = gpu.allocate_pinned(size);
    const std::span staged(pinned.get(), size);
    device::CopyPool all_cores(usable_cores());
    const double by_one = best_bytes_per_s(size, [&] { source.read(0, staged); });
    const double by_all = best_bytes_per_s(size, [&] { all_cores.read(source, 0, staged); });

    MachineProperties known = properties();
    known.link_bytes_per_s = best_bytes_per_s(size, [&] { gpu.upload_and_discard(staged); });
    known.threads_to_fill_link = known.link_bytes_per_s / by_one;
    known.staging_efficiency = std::min(1.0, by_all / by_one / usable_cores());
    PDLB_LOG(info, "device", "the link takes {:.1f} GB/s; one core stages {:.1f} GB/s, and all {:.1f} GB/s",
             known.link_bytes_per_s / 1e9, by_one / 1e9, by_all / 1e9);
    save(known);
}

}  // namespace pdlb::runtime
