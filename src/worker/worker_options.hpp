#pragma once

#include <unistd.h>

#include <functional>

#include "worker/protocol.hpp"

namespace pdlb::worker {

/// The descriptors that a worker prints to.
struct WorkerStreams {
    int out = STDOUT_FILENO;
    int err = STDERR_FILENO;
};

/// Where an executor's workers come from.
enum class WorkerSource {
    any,  ///< The resident service's, if that is free and would do the same, and otherwise children of this process.
    // With these there is only ever one. Once it has gone, all jobs fail, and its kept buffers are lost.
    service,
    orphan,  ///< A process that is no child of this one, and that is not waited for when the executor closes.
};

struct WorkerOptions {
    runtime::ExecutorOptions executor;
    SessionOptions session;
    double timeout_s = 0;  ///< For jobs with none of their own. Zero for none.
    double build_timeout_s = 300;
    bool has_only_commands = false;  ///< No worker is started until a job of kernels comes.
    WorkerStreams streams;
    WorkerSource source = WorkerSource::any;
    /// Called when `WorkerStatus::phase` has changed. It must not call the executor.
    std::function<void()> on_change;
};

struct WorkerStatus {
    /// It is `refused` if the first worker has found the options wrong or no device, and `broken` if none could start.
    enum class Phase { opening, open, refused, broken, closed } phase = Phase::opening;
    std::string reason;         ///< If it is refused or broken.
    unsigned restarts = 0;      ///< After crashes and timeouts.
    bool has_given_up = false;  ///< It has had to fail jobs because workers kept dying.
};

}  // namespace pdlb::worker
