#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>

#include "worker/caller_data.hpp"

namespace pdlb::worker {

bool has_host_steps(const JobSpec& job);
/// The job's steps, as tracing finds them. Without host steps, they are the real ones. Throws what the steps throw.
std::vector<Command> record_commands(const JobSpec& job);

/// Runs an interactive job's steps on a thread of the client, and has a worker carry out what they ask for.
///
/// The caller's code never runs twice. If the worker dies, the thread goes on waiting, and the next worker is given all
/// the commands so far. What they read must come out as before, or the job fails.
class RemoteSteps {
public:
    /// The commands that are kept for that, with the data that they write, take at most this much.
    static constexpr std::size_t max_log_bytes = std::size_t{256} << 20U;

    /// All must outlive this. Every method needs `mutex` held, and `on_exit` is called with it held.
    RemoteSteps(const JobSpec& job, CallerData& data, std::mutex& mutex, std::function<void()> on_exit);
    /// After `on_exit`, and without the mutex.
    ~RemoteSteps() { thread_.join(); }

    /// `answer` is called, now or later, with the commands that come next.
    void handle(const CommandRequest& request, std::function<void(Commands)> answer);
    /// The worker has gone. False if the job cannot run again.
    bool rewind();
    /// The job has ended, so its next step throws. True if its thread is over already.
    bool stop();

private:
    class Runner;

    void run();
    void send();
    void wait_for_worker(std::unique_lock<std::mutex>& lock);

    const JobSpec& job_;
    CallerData& data_;
    std::mutex& mutex_;
    std::function<void()> on_exit_;
    std::function<void(Commands)> answer_;  // Set while the worker waits for commands.
    std::condition_variable answered_;

    std::vector<Command> log_;
    std::deque<std::vector<std::byte>> written_;
    std::size_t log_bytes_ = 0;
    std::size_t sent_ = 0;  // Of the log, to this worker.
    std::size_t done_ = 0;  // Of the log, by any worker.
    bool is_stopped_ = false;
    bool is_over_ = false;
    std::optional<std::string> error_;
    std::thread thread_;
};

}  // namespace pdlb::worker
