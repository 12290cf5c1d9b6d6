#pragma once

#include <string>
#include <string_view>

#include "schedule/sharing/method.hpp"

namespace pdlb::schedule {

std::vector<std::string> sharing_names();
/// Throws InputError for an unknown name.
void check_sharing_name(std::string_view name);
/// Whether the method places all work from `seas_proxy`, so that work should arrive there.
bool has_proxy(std::string_view name);

/// One node's side of sharing load, as a state machine with no network, thread or clock. The ranks of pdlb-cluster and
/// the nodes of pdlb-sim drive it alike: they set the time, tell it what has happened, call `settle`, and carry the
/// notes, which must arrive in order between any two nodes. Every job group is always in one queue or in one note.
class Sharer {
public:
    /// The roster must outlive this. Throws InputError for an unknown method.
    Sharer(NodeId id, const Roster& roster, std::string_view method, const SharingOptions& options, std::uint64_t seed);
    Sharer(const Sharer&) = delete;
    Sharer& operator=(const Sharer&) = delete;

    const Node& node() const { return node_; }

    /// From zero, and never back.
    void set_clock(double now_s) { node_.set_clock(now_s); }
    /// Work that enters the cluster here.
    void arrive(const std::vector<JobGroup>& groups);
    void handle(const Note& note);
    void reweigh(GroupId group, double work) { node_.reweigh(group, work); }
    /// Also for one that `settle` put in a note too late: leave it out of that note.
    void start(const JobGroup& group) { node_.start(group); }
    void finish(GroupId group) { node_.finish(group); }
    /// Under every method, a node that is near empty hands its queue to the others and takes no more. It keeps only
    /// what no other node accepts.
    void set_battery(double uptime_s, bool is_near_empty);

    /// The notes to send. Call it after any run of events, and by `due_s`.
    std::vector<Note> settle();
    double due_s() const { return due_s_; }

private:
    void hand_back();

    Node node_;
    std::unique_ptr<Method> method_;
    double due_s_ = 0;
    bool has_more_to_hand_back_ = false;
    NodeId last_heir_;
};

}  // namespace pdlb::schedule
