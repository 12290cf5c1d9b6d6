#pragma once

#include <optional>

#include "support/child_process.hpp"
#include "worker/channel.hpp"
#include "worker/worker_options.hpp"

namespace pdlb::worker {

/// What each worker of an executor is started with. It is fixed when the executor is made, so a worker that follows a
/// crash is like the first, even if pdlb has been upgraded or the environment changed since.
struct WorkerImage {
    /// Throws Error if pdlb-worker is missing.
    explicit WorkerImage(WorkerStreams streams);

    Descriptor out;
    Descriptor err;
    Descriptor memory;
    Descriptor program;
    std::vector<std::string> environment = this_environment();
};

/// A running pdlb-worker. It leaves Ctrl-C and similar signals to its client, and dies with the thread that started it.
class WorkerProcess {
public:
    /// Queues the greeting. Throws Error if it cannot be started.
    WorkerProcess(const WorkerImage& image, Setup setup);

    /// Its descriptor never blocks.
    Channel& channel() { return *channel_; }
    pid_t id() const { return process_->id(); }
    /// Kills it, unless it is dead already, and waits for it. What it sent can still be received.
    ProcessExit end();

private:
    std::optional<Channel> channel_;
    std::optional<ChildProcess> process_;
};

}  // namespace pdlb::worker
