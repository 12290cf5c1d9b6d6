#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "job/outcome.hpp"

namespace pdlb::predict {

/// The parts of a job's time that can be measured apart.
enum class Phase : std::uint8_t {
    kernels,  ///< By the device's clock.
    gaps,     ///< The rest of the steps.
    data,     ///< Before and after the steps, less decoding and encoding.
};
inline constexpr std::array all_phases{Phase::kernels, Phase::gaps, Phase::data};

/// The parts of a job's time that differ between machines each in its own way.
enum class Cost : std::uint8_t {
    floor,    ///< What even an empty kernel takes.
    compute,  ///< A kernel's operations.
    memory,   ///< A kernel's traffic.
    launch,   ///< Enqueueing and waiting.
    fill,     ///< Fills and copies on the device.
    setup,    ///< The fixed costs of a job and of each buffer.
    staging,  ///< Moving data to and from the device.
    loading,  ///< Making data from its sources, and delivering it.
};
inline constexpr std::array all_costs{Cost::floor, Cost::compute, Cost::memory,  Cost::launch,
                                      Cost::fill,  Cost::setup,   Cost::staging, Cost::loading};

constexpr Phase phase_of(Cost cost) {
    return cost <= Cost::memory ? Phase::kernels : cost <= Cost::fill ? Phase::gaps : Phase::data;
}

/// An array indexed by an enumeration.
template <class Key, class Value, std::size_t count>
struct Keyed {
    std::array<Value, count> values{};

    Value& operator[](Key key) { return values[static_cast<std::size_t>(key)]; }
    const Value& operator[](Key key) const { return values[static_cast<std::size_t>(key)]; }
};

template <class Value>
using ByPhase = Keyed<Phase, Value, all_phases.size()>;
/// Seconds, or factors on them.
using Costs = Keyed<Cost, double, all_costs.size()>;

inline constexpr Costs unit_factors{{1, 1, 1, 1, 1, 1, 1, 1}};

inline double phase_seconds(const Costs& costs, Phase phase, const Costs& factors = unit_factors) {
    double sum = 0;
    for (const Cost cost : all_costs) sum += phase_of(cost) == phase ? costs[cost] * factors[cost] : 0;
    return sum;
}

inline ByPhase<double> phase_seconds(const Timing& timing) {
    double kernels = 0;
    for (const KernelTime& kernel : timing.kernels) kernels += kernel.seconds;
    // Kernel times that were sampled can add up to more than the steps took.
    if (kernels > timing.steps_s) kernels = timing.steps_s;
    return {
        {kernels, timing.steps_s - kernels, timing.upload_s + timing.download_s + timing.deliver_s - timing.coding_s}};
}

}  // namespace pdlb::predict
