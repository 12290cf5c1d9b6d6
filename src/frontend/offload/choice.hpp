#pragma once

// Chooses the target for one call of a nest. It has no clock and no OpenCL.

#include <array>
#include <optional>
#include <span>

#include "frontend/offload/profile.hpp"

namespace pdlb::offload {

/// No job and its wait take less.
constexpr double least_job_s = 2e-4;

struct Prospects {
    NestRecord record;
    double estimate_ns = 0;
    std::optional<double> timed_rate;  ///< Of the original loops, at about this size.
    std::array<bool, 4> is_built{};    ///< By Target: it has run at some size, so its programs are cached.
    double calls_left = 1;             ///< This one included.
    double opening_s = 0;              ///< Zero once the pool is open.
    double spent_s = 0;                ///< By this process, in nests' own loops.
    int kernels = 1;
    double original_threads = 1;

    bool is_first_run() const { return record.earlier_calls == 0; }
    double original_s() const { return estimate_ns * timed_rate.value_or(1e-9 / original_threads); }
};

/// Whether any prediction could make a device the better choice.
bool may_gain(const Prospects& prospects);
/// The original loops, unless another target repays opening the pool and building its programs.
Target best_target(const Prospects& prospects);
/// That of all the devices at their predicted speeds together; zero if the nest does not fit one of them whole.
double least_split_rate(const NestRecord& record, std::span<const DeviceInfo> devices);
/// `wanted` if that is available, and the original loops only if nothing is.
Target forced_target(const NestRecord& record, std::optional<Target> wanted);

}  // namespace pdlb::offload
