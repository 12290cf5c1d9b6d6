#pragma once

// Predicts a call's time on each target, from a description that needs neither the program's code nor its data.

#include <functional>

#include "frontend/offload/pooled_call.hpp"
#include "frontend/offload/profile.hpp"
#include "worker/protocol.hpp"

namespace pdlb::offload {

/// One call of a nest, as plain data.
struct NestSketch {
    struct Job {
        Target target = Target::cpu;
        worker::StepJobRequest request;    ///< Its commands are samples of its launches.
        std::vector<std::size_t> repeats;  ///< How many launches each stands for.
    };

    double estimate_ns = 0;
    /// What a target adds to its jobs' time, on the host. Zero for one that cannot take the call.
    ByTarget<double> host_s;
    /// By the compiler's estimate, for the targets in the program's own process.
    ByTarget<double> guessed_s;
    std::vector<Job> jobs;  ///< Likewise. Those of one target follow each other.
    // What a call is spared if its large inputs are kept.
    std::vector<BufferIndex> kept_buffers;  ///< The uploads of these, in the GPU's job.
    double kept_scans_s = 0;
    // For a call that leaves its arrays on the GPU.
    std::vector<BufferIndex> held_buffers;
    ByTarget<double> held_host_s;
    double held_guessed_s = 0;
};

struct SketchedCall {
    PooledCall& call;
    const NestPrograms& programs;
    double estimate_ns = 0;
    double original_s = 0;
    const OffloadSettings& settings;
    const Profile& profile;
    bool can_keep = false;
};

NestSketch sketch_of(const SketchedCall& given);

/// With no model, for deciding whether a prediction is worth waiting for.
Prediction guess_rates(const NestSketch& sketch);

/// As `LocalExecutor::plan`.
using Planner = std::function<std::vector<Outcome>(std::vector<runtime::Submission>)>;
Prediction predict_rates(const NestSketch& sketch, std::span<const DeviceInfo> devices, const Planner& plan);

}  // namespace pdlb::offload
