#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <unordered_map>

#include "runtime/prefetcher.hpp"
#include "worker/channel.hpp"
#include "worker/request_reader.hpp"
#include "worker/timed_job.hpp"

namespace pdlb::worker {

/// A worker's side of one client's connection. Several sessions can share one executor, each on a thread of its own.
class Session {
public:
    /// Drivers take a tenth of a second to start, in which the first jobs are built.
    using PendingExecutor = std::shared_future<std::shared_ptr<runtime::LocalExecutor>>;

    /// `memory` is the client's /proc/self/mem.
    Session(Descriptor socket, Descriptor memory) : channel_(std::move(socket)), memory_file_(std::move(memory)) {}

    /// None if the client has gone, or has been refused for speaking another version.
    std::optional<Setup> greet();
    /// From any thread. It does nothing once the client has gone.
    void send(const WorkerMessage& message);
    /// Returns when the client has gone, and its jobs have ended or been cancelled.
    void serve(Setup setup, PendingExecutor executor);
    SharedStaging& staging() { return staging_; }
    /// Whether a job has not ended. From any thread.
    bool has_jobs();
    /// After `serve`.
    bool has_lost_device() const { return has_lost_device_; }
    /// After `serve`, for a client with `few_jobs`: the time that the CPU alone is predicted to take over them.
    double cpu_seconds() const { return cpu_seconds_; }

private:
    /// Jobs that are to be submitted together.
    struct Arrivals {
        std::vector<runtime::Submission> submissions;
        std::vector<runtime::JobId> ids;
        std::vector<std::vector<runtime::JobId>> needs;  // Only for a dry run.
    };

    void offer_copies(int memory, int socket);
    void send_with_round(const WorkerMessage& message);
    runtime::LocalExecutor& executor() const { return *executor_.get(); }
    std::optional<ClientMessage> receive();
    runtime::Submission submission_of(JobRequest& request);
    void choose_device(const std::string& wanted, JobSpec& job) const;
    void take(JobBatch batch);
    void plan(Arrivals all);
    void send_end(runtime::JobId job, const Outcome& outcome, const RequestReader::Finisher& finish);
    void give_back(const JobRecall& recall);
    void send_estimates();
    void stop_starting();
    Commands ask_for_commands(const CommandRequest& request);

    std::mutex sending_;
    Channel channel_;
    Descriptor memory_file_;
    Setup setup_;
    PendingExecutor executor_;
    SharedStaging staging_{std::bind_front(&Session::offer_copies, this)};
    std::optional<ClientMemory> memory_;
    std::optional<RequestReader> reader_;
    std::optional<runtime::Prefetcher> prefetcher_;
    TimedJobs timed_jobs_;
    Arrivals arriving_;

    std::mutex mutex_;
    std::condition_variable changed_;
    std::unordered_map<runtime::JobId, runtime::JobHandle> jobs_;  // That have not ended.
    std::unordered_map<runtime::JobId, Commands> commands_;
    std::size_t unsent_ends_ = 0;
    double cpu_seconds_ = 0;
    bool is_stopping_ = false;
    bool has_client_ = true;
    bool has_lost_device_ = false;
};

}  // namespace pdlb::worker
