#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>

#include "support/child_process.hpp"
#include "worker/poller.hpp"
#include "worker/service/memory_grants.hpp"
#include "worker/service/worker_messages.hpp"

namespace pdlb::worker::service {

/// The service's workers, each with one device open, and the sessions that they serve. A GPU's sessions share a worker,
/// since contexts take turns on it. On a CPU each has one to itself, which stays warm for the next. It holds every
/// session's connection, so that a session can move to another worker.
class WorkerPool {
public:
    struct Client {
        std::uint64_t job = 0;
        std::size_t device = 0;
        Descriptor socket;
        Descriptor memory;
        pid_t process = 0;
        bool tune = true;
        bool is_known = false;
        Isolation isolation = Isolation::none;
        std::uint64_t program = 0;  ///< By `program_key_of`.
    };

    /// Called for each part of a job's work, and for the loss of any.
    using OnUsage = std::function<void(const Client& client, Usage usage)>;

    /// Starts a worker, and waits for its list of the devices that `selectors` match. Throws Error.
    WorkerPool(const std::vector<std::string>& selectors, std::optional<std::uint64_t> memory_bytes, OnUsage on_usage);
    /// Kills the workers that have sessions, and gives the others a while to save what they have learned.
    ~WorkerPool();

    const Offer& offer() const { return offer_; }
    /// Opens a device ahead of need.
    void warm_up(std::size_t device);
    void serve(Client client);
    /// Whether the job has a session whose process has just ended, and whose usage is still to come.
    bool awaits_usage_of(std::uint64_t job);
    /// Cuts the job's connections.
    void disconnect(std::uint64_t job);

    void watch(Poller& poller);
    void step(const Poller& poller);

    std::size_t workers_on(std::size_t device) const;
    std::uint64_t memory_on(std::size_t device) const { return grants_->held_on(device); }

private:
    struct Worker {
        Worker(ChildProcess::Start start, Descriptor socket) : channel(std::move(socket)), process(std::move(start)) {}

        Channel channel;
        ChildProcess process;
        std::optional<std::size_t> device;
        std::size_t sessions = 0;
        std::size_t served = 0;
        Isolation isolation = Isolation::none;
        bool is_retired = false;  // It takes no more sessions.
        double killed_at_s = HUGE_VAL;
        std::string refusal;
    };

    struct Session {
        Client client;
        Worker* worker = nullptr;  // Null while it is saved.
        std::optional<Channel> channel;
        std::uint64_t bytes = 0;  // That it holds or waits for.
        bool has_reported = false;
        bool has_failed = false;
        std::optional<SavedSession> saved;
        Descriptor saved_file;
        bool is_parked = false;  // It stays saved until its process makes a call.
        double gone_at_s = HUGE_VAL;
    };

    Worker& start_worker(std::optional<std::size_t> device);
    Worker& worker_for(std::size_t device, Isolation isolation);
    void hand_over(SessionId id);
    bool listen(SessionId id);
    void handle(SessionId id, const Need& need);
    void leave_worker(SessionId id);
    void drop(SessionId id, const std::string& failure);
    void end_worker(Worker& worker);
    void check_abandoned(SessionId id);
    void share_memory();

    const OnUsage on_usage_;
    Descriptor program_;  // So that later workers are like the first, even if pdlb has been upgraded since.
    Offer offer_;
    std::optional<MemoryGrants> grants_;
    std::list<Worker> workers_;
    std::map<SessionId, Session> sessions_;
    SessionId next_id_ = 1;
    double asks_idle_at_s_ = HUGE_VAL;
};

}  // namespace pdlb::worker::service
