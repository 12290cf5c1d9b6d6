#pragma once

#include <vector>

#include "kernel/analysis/launch_work.hpp"
#include "kernel/tuning/variant.hpp"

namespace pdlb::kernel {

/// The variants that are worth trying for one launch on one device.
struct SearchSpace {
    const KernelAnalysis& kernel;
    const DeviceInfo& device;
    const Launch& launch;
    const LaunchWork& work;  ///< Of the launch as it is written.
    Freedom freedom;

    /// What the features suggest for a first launch. It needs no compile beyond its program's own.
    Variant suggested() const;
    /// The variants that are one change away, the most promising first.
    std::vector<Variant> neighbours_of(const Variant& variant) const;
    bool allows(const Variant& variant) const;
};

/// Whether the kernel's `restrict` form is compiled with its program, so that a first launch can take it.
bool is_restricted_at_once(const KernelAnalysis& kernel, const DeviceInfo& device);

}  // namespace pdlb::kernel
