#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "runtime/command_job.hpp"
#include "support/child_process.hpp"
#include "worker/poller.hpp"

namespace pdlb::worker {

/// The file that a command's first word names. Throws Error, with advice, if there is none that can be run.
std::string find_program(const CommandSpec& command);

/// One attempt at a command, in a process group of its own. The group is killed if this process dies first.
class CommandProcess {
public:
    /// `environment` is without the command's own variables. Throws Error if it cannot be started.
    CommandProcess(runtime::CommandJob& job, std::vector<std::string> environment);
    CommandProcess(const CommandProcess&) = delete;
    CommandProcess& operator=(const CommandProcess&) = delete;
    ~CommandProcess();

    void watch(Poller& poller) const;
    /// Captures what it has printed. True once its first process has ended, and all that had its captured streams.
    bool step(const Poller& poller);
    /// Asks the group to end. `step` kills it once that has had a while, or its first process has ended.
    void stop();
    /// Once `step` has said that it has ended.
    ProcessExit finish();

    /// Why some of what it printed is lost, if any is.
    const std::string& error() const { return error_; }
    /// How many of its first process's threads have wanted a core at a time, on average.
    double runnable_threads() const { return samples_ > 0 ? double(runnable_) / double(samples_) : 0; }

private:
    bool capture(std::size_t stream);
    void sample();

    runtime::CommandJob& job_;
    std::array<Descriptor, 2> pipes_;  // Of stdout and stderr, while they are open.
    std::array<Descriptor, 2> death_pipe_;
    std::optional<ChildProcess> process_;
    Descriptor exit_event_;
    bool has_exited_ = false;
    double killed_at_s_ = HUGE_VAL;
    std::string error_;
    const double start_s_ = now_s();
    double sampled_at_s_;
    std::size_t runnable_ = 0;
    std::size_t samples_ = 0;
    std::size_t sampled_peak_bytes_ = 0;
};

}  // namespace pdlb::worker
