#include "predict/terms.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::predict {
namespace {

constexpr double mebibyte = 1024.0 * 1024;
constexpr double threads_in_gpu_unit = 2048;

double group_count(const kernel::LaunchWork& work) {
    return std::max(1.0, work.work_items / std::max(1.0, work.group_size));
}

/// Rises from 0 to 1 as `bytes` outgrow a cache: gently for scattered accesses, and steeply for a walk that is repeated
/// in the same order, which evicts each line just before its next use.
double beyond(double bytes, double cache_bytes, double steepness = 2) {
    return 1 - 1 / (1 + std::pow(bytes / cache_bytes, steepness));
}

Terms cpu_terms(const kernel::LaunchWork& work, const Hardware& hardware) {
    const double items = work.work_items / (hardware.units * hardware.occupancy(work));  // Of the busiest thread.
    const double looped = std::clamp(work.loop_share - work.barrier_loop_share, 0.0, 1.0);
    const double lines = work.loads.cache_lines + work.stores.cache_lines;
    const double far_lines = work.loads.far_lines + work.stores.far_lines;
    // The misses of one pass through a loop overlap, so the pass waits only once.
    const double waits = std::min(far_lines, work.loop_iterations) * beyond(walk_bytes(work), 2 * mebibyte, 8);
    return {
        {"launch", Cost::floor, 2e-5, 1},
        {"group", Cost::compute, 2e-8, items / std::max(1.0, work.group_size)},
        {"straight", Cost::compute, 5e-11, items * work.operations * (1 - looped)},
        {"looped", Cost::compute, 1e-10, items * work.operations * looped},
        {"chained", Cost::compute, 5e-10, items * work.chained_ops},
        {"division", Cost::compute, 1e-9, items * (work.float_divisions + work.int_divisions)},
        {"special", Cost::compute, 2e-9, items * work.special_ops},
        {"barrier", Cost::compute, 5e-10, items * work.barriers},
        {"atomic", Cost::compute, 5e-9, items * (work.global_atomics + work.local_atomics)},
        {"line", Cost::memory, 5e-10, items * lines},
        {"far_line", Cost::memory, 2e-9, items * far_lines * beyond(work.footprint_bytes, 8 * mebibyte)},
        {"conflict", Cost::memory, 2e-9, items * (work.loads.conflict_lines + work.stores.conflict_lines)},
        {"evicted", Cost::memory, 4e-9, items * waits},
        {"footprint", Cost::memory, 2e-10, work.footprint_bytes * items / work.work_items},
    };
}

Terms gpu_terms(const kernel::LaunchWork& work, const Hardware& hardware) {
    const double speed = hardware.units * hardware.ghz;
    const double items = work.work_items / speed;
    return {
        {"launch", Cost::floor, 4e-6, 1},
        {"path", Cost::compute, 2e-9, work.busiest_operations / hardware.ghz},
        {"group", Cost::compute, 1e-7, group_count(work) / speed},
        {"operation", Cost::compute, 8e-12, items * work.operations},
        {"special", Cost::compute, 6e-11, items * (work.special_ops + work.float_divisions + work.int_divisions)},
        {"atomic", Cost::memory, 1e-9, items * (work.global_atomics + work.contended_atomics)},
        {"sector", Cost::memory, 5e-10, items * (work.loads.sectors + work.stores.sectors)},
        {"footprint", Cost::memory, 1e-10, work.footprint_bytes / speed},
    };
}

double lanes_in_compute_unit(const DeviceInfo& device) {
    const auto is_by = [&](std::string_view maker) { return device.platform.find(maker) != std::string::npos; };
    return is_by("NVIDIA") ? 128 : is_by("Intel") ? 8 : 64;
}

}  // namespace

double walk_bytes(const kernel::LaunchWork& work) {
    const double far_lines = work.loads.far_lines + work.stores.far_lines;
    const double conflict = (work.loads.conflict_lines + work.stores.conflict_lines) / std::max(far_lines, 1e-9);
    return far_lines * std::exp2(8 + 4 * std::min(conflict, 1.0));
}

Link Link::of(const MachineProperties& machine, unsigned cores) {
    const auto by_threads = [&](double threads) {
        return machine.link_bytes_per_s * std::min(1.0, threads / machine.threads_to_fill_link);
    };
    return {by_threads(1), by_threads(std::max(1.0, cores * machine.staging_efficiency))};
}

double Link::seconds(double bytes) const {
    const double unhelped = std::min(bytes, mebibyte / 2);  // Other threads join only a larger copy.
    return unhelped / one_thread_bytes_per_s + (bytes - unhelped) / all_threads_bytes_per_s;
}

Hardware Hardware::of(const DeviceInfo& device) {
    const double units = std::max(1U, device.compute_units);
    if (device.kind == DeviceKind::cpu) return {device.kind, device.shares_host_memory, units, 1};
    return {device.kind, device.shares_host_memory, units * lanes_in_compute_unit(device) / 128,
            std::clamp(device.clock_mhz / 1000.0, 0.5, 3.0)};
}

double Hardware::occupancy(const kernel::LaunchWork& work) const {
    if (kind == DeviceKind::gpu) return std::min(1.0, work.work_items / (units * threads_in_gpu_unit));
    const double groups = group_count(work);
    return groups / (std::ceil(groups / units) * units);
}

Terms kernel_terms(const kernel::LaunchWork& work, const Hardware& hardware) {
    return hardware.kind == DeviceKind::cpu ? cpu_terms(work, hardware) : gpu_terms(work, hardware);
}

Terms gap_terms(const JobWork& job) {
    return {
        {"job", Cost::launch, 2e-5, 1},
        {"launch", Cost::launch, 3e-6, job.launches()},
        {"wait", Cost::launch, 2e-5, job.data.waits},
        {"filled", Cost::fill, 1e-11, job.data.filled},
    };
}

Terms data_terms(const JobData& data) {
    // Copies that fit the host's caches go at another rate than the rest.
    const auto cached = [](double bytes) { return std::min(bytes, 8 * mebibyte); };
    return {
        {"job", Cost::setup, 1e-5, 1},
        {"buffer", Cost::setup, 3e-6, data.buffers},
        {"small_in", Cost::staging, 5e-11, cached(data.borrowed_in)},
        {"large_in", Cost::staging, 5e-11, data.borrowed_in - cached(data.borrowed_in)},
        {"small_out", Cost::staging, 5e-11, cached(data.borrowed_out)},
        {"large_out", Cost::staging, 5e-11, data.borrowed_out - cached(data.borrowed_out)},
        {"copied", Cost::staging, 2e-11, data.borrowed_copied},
        {"filled", Cost::staging, 1e-11, data.filled},
        {"loaded", Cost::loading, 5e-10, data.loaded},
        {"delivered", Cost::loading, 2e-10, data.delivered},
    };
}

}  // namespace pdlb::predict
