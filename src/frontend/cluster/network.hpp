#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "schedule/sharing/note.hpp"

namespace pdlb::cluster {

/// Bytes between the ranks: all of the project's use of MPI. A rank that waits inside MPI spins, and takes a core from
/// the jobs, so every call here either returns at once or sleeps between polls. Errors are thrown.
class Network {
public:
    /// Once in a process.
    Network();
    /// Without `leave`, the launcher takes this rank for failed, and ends the others.
    ~Network();

    schedule::NodeId rank() const;
    std::size_t size() const;
    std::string host() const;

    /// Messages from one rank to another arrive in order.
    void send(schedule::NodeId to, std::string bytes);
    /// Also moves sends along, so call it often.
    std::optional<std::string> receive();
    /// Whether a message is partly sent or received.
    bool is_busy() const;

    /// Every rank's bytes, by rank. All ranks must call it.
    std::vector<std::string> gather(const std::string& bytes, const std::function<void()>& while_waiting);
    /// Waits until no message is on its way between any two ranks, dropping those that come, and ends MPI. All ranks
    /// must call it; if they have not by the deadline, it gives up.
    void leave(double deadline_s);

private:
    struct State;
    std::unique_ptr<State> state_;
};

}  // namespace pdlb::cluster
