#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "frontend/offload/launch_pacer.hpp"
#include "frontend/offload/nest_data.hpp"
#include "frontend/offload/settings.hpp"
#include "runtime/local_executor.hpp"

/// Receives the launches of a nest's `steps`.
struct pdlb_nest_run {
    /// False stops the steps.
    std::function<bool(int kernel, const long* items, const long* numbers)> launch;
};

namespace pdlb::offload {

/// A nest's kernels, assembled once for each process.
struct NestPrograms {
    explicit NestPrograms(const pdlb_nest& nest);

    const std::shared_ptr<const ProgramSource>& on(DeviceKind kind) const {
        return kind == DeviceKind::cpu ? cpu : gpu;
    }

    std::shared_ptr<const ProgramSource> cpu;
    std::shared_ptr<const ProgramSource> gpu;
};

/// What a job names to get only those `devices` of a kind whose floats are exact.
std::string selector_for(DeviceKind kind, std::span<const DeviceInfo> devices);
/// Whether that kind's devices are processors, as one that stands in for a GPU is.
bool has_processors(DeviceKind kind, std::span<const DeviceInfo> devices);
/// Whether a GPU works on the host's memory in place.
bool has_gpu_in_host_memory(std::span<const DeviceInfo> devices);

/// A worker is sent all of a job's launches before it makes the first, and both processes hold them meanwhile.
constexpr std::size_t most_sent_launches = 50'000;

/// Counts no further than `most`.
std::size_t count_launches(const NestData& data, std::size_t most);

/// What the jobs of one call of a nest, and the thread that waits for them, tell each other.
struct NestProgress {
    static constexpr const char* fault_reason =
        "it met a value that only its own loops handle exactly, such as the square root of a negative number";

    struct Position {
        std::size_t launch = 0;
        std::size_t group = 0;  ///< Along that launch's last dimension.
    };

    bool has_fault() const;

    bool is_paced = false;      ///< Its job can stop early. A split cannot.
    bool is_resumable = false;  ///< Its job can also pause: it then delivers what it has done.
    /// When this is set, a paced job fails, provided that the original loops can then run.
    const std::atomic<bool>* is_ending = nullptr;
    std::atomic<bool> should_pause = false;
    std::atomic<bool> is_touched = false;  ///< The program's memory, or its copy, may have been changed.
    Position start;
    std::optional<Position> paused_at;
    LaunchPacer pacer;
    std::deque<std::vector<int>> faults;  ///< For each job of a checked nest.
};

struct JobDevices {
    std::span<const DeviceInfo> all;  ///< Those of the executor.
    bool forces_split = false;        ///< Each gets a part of every job that can split.
};

/// The jobs that run one call of a nest on a target, each after the one before. None if it cannot run so.
std::vector<runtime::Submission> jobs_for(Target target, NestData& data, const NestPrograms& programs,
                                          const JobDevices& devices, NestProgress& progress);

/// A call's job with only a few launches of each kernel, to predict from.
struct SampledJob {
    JobSpec job;
    std::vector<std::size_t> repeats;   ///< How many launches each of its steps stands for.
    std::vector<BufferIndex> keepable;  ///< The inputs that a device could keep for later calls.
    std::vector<BufferIndex> holdable;  ///< The arrays that could stay there, written or not.
};
SampledJob sampled_job(DeviceKind kind, NestData& data, const NestPrograms& programs);

}  // namespace pdlb::offload
