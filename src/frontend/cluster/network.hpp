#pragma once

#include <mpi.h>

#include <functional>
#include <list>
#include <optional>
#include <string>
#include <vector>

#include "schedule/sharing/note.hpp"

namespace pdlb::cluster {

/// Bytes between the ranks: all of the project's use of MPI. A rank that waits inside MPI spins, and takes a core from
/// the jobs, so every call here either returns at once or sleeps between polls. Errors are thrown.
class Network {
public:
    /// Once in a process. Without `leave`, the launcher takes this rank for failed, and ends the others.
    Network();
    Network(const Network&) = delete;
    Network& operator=(const Network&) = delete;

    schedule::NodeId rank() const { return schedule::NodeId(rank_); }
    std::size_t size() const { return std::size_t(size_); }
    std::string host() const;

    /// Messages from one rank to another arrive in order.
    void send(schedule::NodeId to, std::string bytes);
    /// Also moves sends along, so call it often.
    std::optional<std::string> receive();
    /// Whether a message is partly sent or received.
    bool is_busy() const { return !sends_.empty() || receipt_; }

    /// Every rank's bytes, by rank. All ranks must call it.
    std::vector<std::string> gather(const std::string& bytes, const std::function<void()>& while_waiting);
    /// Waits until no message is on its way between any two ranks, dropping those that come, and ends MPI. All ranks
    /// must call it; if they have not by the deadline, it gives up.
    void leave(double deadline_s);

private:
    /// MPI uses the bytes where they are until the request is complete.
    struct Transit {
        std::string bytes;
        MPI_Request request = MPI_REQUEST_NULL;
    };

    int rank_ = 0;
    int size_ = 0;
    std::list<Transit> sends_;
    std::optional<Transit> receipt_;
};

}  // namespace pdlb::cluster
