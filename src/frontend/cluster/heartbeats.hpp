#pragma once

#include <mpi.h>

#include <map>
#include <set>

#include "schedule/sharing/note.hpp"

namespace pdlb::cluster {

/// Finds the ranks that have fallen silent. A heartbeat is an empty synchronous send, so its completion shows that the
/// other rank is alive and that the link works both ways. The caller must keep other threads out of MPI.
class Heartbeats {
public:
    /// With a timeout of zero, it only answers.
    explicit Heartbeats(double timeout_s) : timeout_s_(timeout_s) {}

    /// Sends one to the rank if it is due.
    void watch(schedule::NodeId rank);
    /// Answers those that have come, and counts `elapsed_s` against the ranks that have not answered.
    void step(double elapsed_s);

    /// Whether all that were sent have been answered.
    bool is_idle() const;
    /// The ranks that have left one unanswered for the timeout. They stay lost.
    const std::set<schedule::NodeId>& lost() const { return lost_; }

private:
    struct Heartbeat {
        MPI_Request request = MPI_REQUEST_NULL;
        double age_s = 0;
    };

    double timeout_s_;
    std::map<schedule::NodeId, Heartbeat> recent_;  // Until it is answered and the next is due.
    std::set<schedule::NodeId> lost_;
};

}  // namespace pdlb::cluster
