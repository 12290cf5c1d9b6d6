#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "job/job.hpp"

namespace pdlb::inline job {

constexpr std::size_t max_steps_in_job = 10'000'000;

struct KernelUse {
    std::string kernel;
    std::size_t launches = 0;
    std::vector<Launch> samples;  ///< All its launches, or 8 to 16 spread evenly over them.
    /// Each parameter's position with each buffer that is ever passed for it.
    std::vector<std::pair<std::size_t, BufferIndex>> bindings;

    /// Counts a launch, and keeps it if it belongs among the samples.
    void add(const Launch& launch);
    bool operator==(const KernelUse&) const = default;
};

/// An output in the caller's memory whose first contents may not be needed.
struct Overwrite {
    BufferIndex buffer = 0;
    /// If it is first used by the first launch of a kernel: that one's position in `JobProfile::kernels`. None if it is
    /// proven that all of it is written before any is read.
    std::optional<std::size_t> if_by_kernel;

    bool operator==(const Overwrite&) const = default;
};

/// What a job will do, found by tracing its steps. Sizes are in bytes.
struct JobProfile {
    std::vector<KernelUse> kernels;  ///< In order of first launch. Skipped launches don't count.
    std::size_t launches = 0;
    std::size_t steps = 0;  ///< Of every kind.
    /// Reads, writes and calls, each of which drains the queue. With any, the real steps may differ from these.
    std::size_t waits = 0;
    std::size_t swaps = 0;
    std::size_t memory = 0;  ///< All its buffers.
    std::size_t largest_buffer = 0;
    std::size_t borrowed_in = 0;  ///< The caller's memory that is needed: copied to a GPU, used in place by the CPU.
    std::size_t borrowed_out = 0;
    std::size_t loaded = 0;  ///< Made by sources, on any device.
    std::size_t shared = 0;  ///< Shared contents, which may be on the device already.
    std::size_t delivered = 0;
    std::size_t filled = 0;  ///< Filled or copied on the device, at the start or by steps.
    double coding_s = 0;     ///< Of one core, to decode its inputs and encode its results.
    std::vector<Overwrite> overwrites;

    /// Whether it is proven that the buffer's first contents do not matter.
    bool overwrites_all_of(BufferIndex buffer) const;
    bool operator==(const JobProfile&) const = default;
};

/// Throws what the steps throw, and InputError for a step that no device could take.
JobProfile trace_steps(const JobSpec& job);

}  // namespace pdlb::inline job
