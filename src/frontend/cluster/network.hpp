#pragma once

#include <mpi.h>

#include <algorithm>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include "frontend/cluster/heartbeats.hpp"

namespace pdlb::cluster {

/// A rank has fallen silent while all were to take a step together.
class LostRankError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// Bytes between the ranks. A rank that waits inside MPI spins, and takes a core from the jobs, so every call here
/// either returns at once or sleeps between polls. Errors are thrown.
///
/// A thread of its own exchanges heartbeats, so a rank answers however long its caller is busy or blocked. Rank 0 and
/// each other rank watch one another, and any rank watches those that have yet to receive a message from it.
class Network {
public:
    using SendId = std::uint64_t;

    /// Once in a process. Without `leave`, the launcher takes this rank for failed, and ends the others. A rank that is
    /// silent for `timeout_s` is lost, unless that is zero.
    explicit Network(double timeout_s);
    Network(const Network&) = delete;
    Network& operator=(const Network&) = delete;

    schedule::NodeId rank() const { return schedule::NodeId(rank_); }
    std::size_t size() const { return std::size_t(size_); }
    std::string host() const;

    /// Messages from one rank to another arrive in order.
    SendId send(schedule::NodeId to, std::string bytes);
    /// Whether its rank has begun to receive it.
    bool has_arrived(SendId send);
    /// Also moves sends along, so call it often.
    std::optional<std::string> receive();
    /// Whether a message is partly sent or received.
    bool is_busy() const;

    std::vector<schedule::NodeId> lost() const;
    /// The error for the user, when `watcher` has lost `silent`.
    std::string describe_loss(schedule::NodeId silent, schedule::NodeId watcher) const;
    /// How long the ranks have to wind up after a loss. After three times that, this process is ended.
    double grace_s() const { return std::clamp(timeout_s_, 3.0, 10.0); }

    /// Every rank's bytes, by rank. All ranks must call it. After a LostRankError, nothing more may be called.
    std::vector<std::string> gather(const std::string& bytes, const std::function<void()>& while_waiting);
    /// Waits until no message is on its way between any two ranks, dropping those that come, and ends MPI. All ranks
    /// must call it; if they have not by the deadline, it gives up. With no deadline, it gives up once a rank is lost.
    void leave(double deadline_s);

private:
    /// MPI uses the bytes where they are until the request is complete.
    struct Transit {
        std::string bytes;
        MPI_Request request = MPI_REQUEST_NULL;
        schedule::NodeId to = 0;
        SendId id = 0;
    };

    void keep_watch(const std::stop_token& stop);
    void exchange_heartbeats(double elapsed_s);

    const double timeout_s_;
    int rank_ = 0;
    int size_ = 0;

    mutable std::recursive_mutex mutex_;  // For MPI, and all below.
    std::vector<std::string> hosts_;      // By rank, once they are known.
    std::list<Transit> sends_;
    SendId last_send_ = 0;
    std::optional<Transit> receipt_;
    Heartbeats heartbeats_{timeout_s_};
    std::exception_ptr failure_;  // Of the watcher, for `receive` to throw.
    std::jthread watcher_;
};

}  // namespace pdlb::cluster
