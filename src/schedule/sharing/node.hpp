#pragma once

#include <cstddef>
#include <functional>
#include <list>
#include <optional>
#include <random>
#include <unordered_map>
#include <utility>

#include "schedule/sharing/note.hpp"

namespace pdlb::schedule {

/// One node's queue and outbox: all that a sharing method sees and moves.
class Node {
public:
    enum class Choice { take, leave, stop };

    /// The roster must outlive this.
    Node(NodeId id, const Roster& roster, std::uint64_t seed);

    NodeId id() const { return id_; }
    const Roster& roster() const { return roster_; }
    double now_s() const { return now_s_; }
    std::size_t waiting() const { return queue_.size(); }
    /// A node counts as one server, however many job groups it runs at once.
    std::uint32_t length() const { return std::uint32_t(queue_.size() + (running_.empty() ? 0 : 1)); }
    std::size_t finished() const { return finished_; }
    double backlog_s() const;
    double uptime_s() const { return std::max(0.0, empty_at_s_ - now_s_); }
    /// For other nodes, as last reported.
    bool is_retired(NodeId node) const { return retired_[node]; }
    NodeStatus status() const { return {length(), is_retired(id_), backlog_s(), uptime_s()}; }

    /// From 0 to `count` - 1.
    std::size_t random_below(std::size_t count) { return random_() % count; }
    /// Up to `count` different nodes, other than this one and those that have retired.
    std::vector<NodeId> random_peers(std::size_t count);

    /// Shows `choose` the waiting job groups, newest first, and removes those that it takes. They are returned oldest
    /// first.
    std::vector<JobGroup> take(const std::function<Choice(const JobGroup&)>& choose);
    bool accepts(NodeId node, const JobGroup& group) const { return !retired_[node] && roster_[node].can_run(group); }
    /// Up to `count` of the newest that `peer` accepts.
    std::vector<JobGroup> take_for(NodeId peer, std::size_t count);
    /// Sends each of the `count` newest job groups where `place` says, with one note for each node. Those that it
    /// leaves with this node stay where they are.
    void deal(std::size_t count, Note::Kind kind, const std::function<NodeId(const JobGroup&)>& place);

    /// Its sender and status are filled in here.
    void send(Note note);
    void send(NodeId to, Note::Kind kind, std::vector<JobGroup> groups = {});
    /// To every other node.
    void broadcast(Note::Kind kind, std::uint32_t number = 0);

    // For the Sharer.
    void set_clock(double now_s) { now_s_ = now_s; }
    void set_uptime(double uptime_s) { empty_at_s_ = now_s_ + uptime_s; }
    void set_retired(NodeId node, bool is_retired) { retired_[node] = is_retired; }
    void add(const std::vector<JobGroup>& groups);
    const JobGroup* oldest() const { return queue_.empty() ? nullptr : &queue_.front(); }
    /// Nothing happens unless it is waiting.
    void reweigh(GroupId group, double work);
    /// It need not be waiting: it may have been taken for a note just as it started.
    void start(JobGroup group);
    void finish(GroupId group);
    std::vector<Note> take_outbox() { return std::exchange(outbox_, {}); }

private:
    using Queue = std::list<JobGroup>;

    Queue::iterator erase(Queue::iterator group);

    NodeId id_;
    const Roster& roster_;
    std::mt19937_64 random_;
    double now_s_ = 0;
    double empty_at_s_;
    std::vector<bool> retired_;
    Queue queue_;
    std::unordered_map<GroupId, Queue::iterator> places_;
    double waiting_work_ = 0;
    std::unordered_map<GroupId, double> running_;  // With their work.
    double running_work_ = 0;
    double free_at_s_ = 0;
    std::size_t finished_ = 0;
    std::vector<Note> outbox_;
};

}  // namespace pdlb::schedule
