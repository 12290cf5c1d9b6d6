#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "job/device_info.hpp"
#include "job/steps.hpp"
#include "kernel/analysis/analysis.hpp"

namespace pdlb::kernel {

/// The changes to a kernel that take a compile. The default is the kernel as it is written.
struct KernelCode {
    bool restricts = false;    ///< Its buffers are `restrict`.
    bool specializes = false;  ///< Some of its integer arguments are constants.
    unsigned axis = 0;
    unsigned factor = 1;  ///< Each work-item does the work of this many neighbours along `axis`. It needs `restricts`.
    /// Its short loops are unrolled, with registers for all their loads. It needs `restricts`, and a `factor` of 1.
    bool unrolls = false;

    auto operator<=>(const KernelCode&) const = default;
};

/// One way to launch a kernel. The default is as the user wrote it.
struct Variant {
    KernelCode code;
    std::array<std::size_t, 3> group{};  ///< Zeros for the launch's own work-group.

    auto operator<=>(const Variant&) const = default;
};

/// The positions of the arguments that a code `specializes`, each with its bits.
using Constants = std::vector<std::pair<std::size_t, std::uint64_t>>;

/// The changes that are proven to keep every bit of a kernel's results.
struct Freedom {
    bool regroups = false;
    bool restricts = false;  ///< Only for launches whose buffers do not overlap.
    bool specializes = false;
    bool coarsens = false;  ///< Likewise.

    bool operator==(const Freedom&) const = default;
};

/// `kernel` must be proven of the text that the device compiles.
Freedom freedom_of(const KernelAnalysis& kernel, const DeviceInfo& device);

/// The range and the work-group with which `variant` does the work of `launch`. None if it does not divide that range.
std::optional<std::pair<Extent, Extent>> sizes_for(const Variant& variant, const Launch& launch);

/// Its changes in words, for a report.
std::vector<std::string> describe(const Variant& variant, const Constants& constants, const KernelSignature& kernel,
                                  std::size_t dimensions);

}  // namespace pdlb::kernel
