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
    explicit WorkerImage(WorkerStreams streams, WorkerSource wanted = WorkerSource::any);

    WorkerSource source;
    Descriptor out;
    Descriptor err;
    Descriptor memory;
    Descriptor program;
    std::string service;  ///< Where a resident one would listen.
    std::vector<std::string> environment = this_environment();
};

/// A running pdlb-worker: the resident service's, if that is free and would do the same, or else a new one. It leaves
/// Ctrl-C and similar signals to its client, and stops its work when the thread that made this object dies.
class WorkerProcess {
public:
    /// Queues the greeting. Throws Error if it cannot be started.
    WorkerProcess(const WorkerImage& image, Setup setup);
    ~WorkerProcess() { end(); }

    /// Its descriptor never blocks.
    Channel& channel() { return *channel_; }
    pid_t id() const { return id_; }
    /// Tells it that no more messages come. It then saves what it has learned, and leaves the session.
    void dismiss();
    /// It is exiting by itself, and `end` will not wait for that. This process's exit does, if it `must_be_reaped`.
    void let_go(bool must_be_reaped);
    /// Kills it, unless it is dead or has left the session, and waits for that. What it sent can still be received.
    ProcessExit end();

private:
    bool borrow(const WorkerImage& image, const Descriptor& far_end);
    void start(const WorkerImage& image, const Descriptor& far_end, const Setup& setup);

    pid_t id_ = 0;
    bool is_orphan_ = false;
    std::optional<Channel> loan_;
    std::optional<Channel> channel_;
    std::optional<ChildProcess> process_;
};

}  // namespace pdlb::worker
