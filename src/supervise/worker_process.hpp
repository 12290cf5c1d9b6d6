#pragma once

#include <unistd.h>

#include <optional>

#include "supervise/channel.hpp"
#include "supervise/verdicts.hpp"

namespace pdlb::core {

/// The descriptors that a worker prints to.
struct WorkerStreams {
    int out = STDOUT_FILENO;
    int err = STDERR_FILENO;
};

/// This executable, started afresh as a worker: OpenCL hangs in a process that was only forked. It shares this
/// process's blocked signals, and dies with the thread that started it.
class WorkerProcess {
public:
    /// Throws Error if it cannot be started.
    explicit WorkerProcess(WorkerStreams streams);
    WorkerProcess(const WorkerProcess&) = delete;
    WorkerProcess& operator=(const WorkerProcess&) = delete;
    ~WorkerProcess() { end(); }

    /// Its descriptor never blocks.
    Channel& channel() { return *channel_; }
    /// Kills it, unless it is dead or dying already, and waits for it. What it sent can still be received.
    WorkerExit end();

private:
    std::optional<Channel> channel_;
    pid_t process_ = -1;
    WorkerExit exit_;
};

}  // namespace pdlb::core
