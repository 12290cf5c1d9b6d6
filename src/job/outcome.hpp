#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "job/command.hpp"
#include "job/estimate.hpp"
#include "pdlb/status.hpp"

namespace pdlb::inline job {

constexpr bool is_success(Status status) {
    return status == Status::done || status == Status::resumed || status == Status::planned;
}

struct KernelTime {
    std::string kernel;
    std::size_t launches = 0;
    double seconds = 0;  ///< All its launches, by the device's clock, which leaves compiling out. Sampled, if many.
    /// How tuning changed most of its launches, as in "restrict" or "work-group [32, 4]". Empty if it changed nothing.
    std::vector<std::string> changes;
    double speedup = 0;       ///< Of those launches over the kernel as written, as measured. Zero until that is known.
    bool is_guarded = false;  ///< Some launch ran with guards.
};

/// Where a job's time went. The phases follow each other, and leave out building the program.
struct Timing {
    double upload_s = 0;    ///< Allocating, loading and sending the inputs.
    double steps_s = 0;     ///< From the first step until the device has finished the last.
    double download_s = 0;  ///< Bringing the results to the host.
    double deliver_s = 0;   ///< Checking and saving them.
    std::vector<KernelTime> kernels;
    std::vector<KernelTime>
        untimed_kernels;  ///< If it is `untimed`: those that were tuned or guarded, with no seconds.
    /// A kernel ran at a work-group size new to this process: `steps_s` may hold a compile.
    bool first_launch = false;
    bool untimed = false;    ///< Its launches were not worth timing, and `kernels` is empty.
    bool contended = false;  ///< Other jobs were in flight on the machine meanwhile.
    bool batched = false;    ///< It shared one wait with other jobs: the phases are shares, and `kernels` is empty.
    bool fused = false;      ///< It shared one launch with them too.
    bool explored = false;   ///< Tuning spent much of its kernels' time on trials, so its next run may differ.
    double coding_s = 0;     ///< The part of `upload_s` and `deliver_s` that went to decoding and encoding.

    double total_s() const { return upload_s + steps_s + download_s + deliver_s; }
};

/// Where one part of a split job ran.
struct PartRun {
    std::size_t device = 0;
    unsigned lane = 0;
    std::size_t first = 0;  ///< Its indices, in the dimension that splits.
    std::size_t count = 0;
    double start_s = 0;
    double end_s = 0;
};

/// How a job ended.
struct Outcome {
    Status status = Status::cancelled;
    std::string error;
    std::optional<std::size_t> device;  ///< None if it never started.
    unsigned lane = 0;
    bool stolen = false;
    bool device_lost = false;     ///< It failed because its device did, through its own fault or another job's.
    bool is_unguardable = false;  ///< It failed because a launch needs guards that its kernel cannot have.
    double start_s = 0;           ///< By now_s().
    double end_s = 0;
    std::vector<std::optional<Estimate>> predicted;  ///< By device; none where it cannot run. Empty if never predicted.
    Timing timing;
    std::vector<PartRun> parts;         ///< Empty unless it was split. `device` is then the one that did most.
    std::optional<CommandEnd> command;  ///< None unless it is a command, and has started.

    /// Its predicted time if all the devices that can run it shared it. Zero if it was never predicted.
    double pooled_s() const {
        double speed = 0;
        for (const auto& estimate : predicted) speed += estimate ? 1 / estimate->total_s() : 0;
        return speed > 0 ? 1 / speed : 0;
    }
};

}  // namespace pdlb::inline job
