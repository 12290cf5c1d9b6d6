#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "job/device_info.hpp"

namespace pdlb::offload {

/// How a nest can run. The last two are in a worker process, and the others in the program's own.
enum class Target : std::size_t { original, cpu, gpu, split, worker_cpu, worker_gpu };
inline constexpr std::array pooled_targets{Target::cpu, Target::gpu, Target::split, Target::worker_cpu,
                                           Target::worker_gpu};

constexpr bool is_in_worker(Target target) {
    return target == Target::worker_cpu || target == Target::worker_gpu;
}

/// The target that has the same devices and programs, in the program's own process.
constexpr Target in_program(Target target) {
    return target == Target::worker_cpu ? Target::cpu : target == Target::worker_gpu ? Target::gpu : target;
}

/// Likewise in a worker. A split has no such target, and stays as it is.
constexpr Target in_worker(Target target) {
    return target == Target::cpu ? Target::worker_cpu : target == Target::gpu ? Target::worker_gpu : target;
}

/// The kind of device that a target's kernels are written for.
constexpr DeviceKind kind_of(Target target) {
    return in_program(target) == Target::cpu ? DeviceKind::cpu : DeviceKind::gpu;
}

template <class Value>
struct ByTarget {
    std::array<Value, pooled_targets.size() + 1> values{};

    Value& operator[](Target target) { return values.at(std::size_t(target)); }
    const Value& operator[](Target target) const { return values.at(std::size_t(target)); }
};

/// Calls of a nest are of about one size if their estimates agree in the exponent and the first bit after it.
constexpr int size_class(double estimate_ns) {
    return int(std::bit_cast<std::uint64_t>(estimate_ns) >> 51U);
}

}  // namespace pdlb::offload
