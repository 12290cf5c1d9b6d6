#include "schedule/sharing/node.hpp"

#include <algorithm>
#include <map>

namespace pdlb::schedule {

Node::Node(NodeId id, const Roster& roster, std::uint64_t seed)
    : id_(id),
      roster_(roster),
      random_(seed * roster.size() + id),
      empty_at_s_(roster[id].uptime_s),
      retired_(roster.size()) {}

double Node::backlog_s() const {
    // Work that outlasts its prediction is expected to stay as long again as it is overdue.
    return waiting_work_ / roster_[id_].speed + (running_.empty() ? 0 : std::abs(free_at_s_ - now_s_));
}

std::vector<NodeId> Node::random_peers(std::size_t count) {
    std::vector<NodeId> peers;
    const auto is_new = [&](NodeId node) {
        return node != id_ && !retired_[node] && std::ranges::find(peers, node) == peers.end();
    };
    constexpr std::size_t draws_for_each = 4;
    for (std::size_t draw = 0; draw < draws_for_each * count && peers.size() < count; ++draw) {
        if (const auto node = NodeId(random_below(roster_.size())); is_new(node)) peers.push_back(node);
    }
    // Draws that keep failing mean that few are left.
    for (NodeId node = 0; node < roster_.size() && peers.size() < count; ++node) {
        if (is_new(node)) peers.push_back(node);
    }
    return peers;
}

Node::Queue::iterator Node::erase(Queue::iterator group) {
    waiting_work_ = queue_.size() > 1 ? std::max(0.0, waiting_work_ - group->work) : 0;
    places_.erase(group->id);
    return queue_.erase(group);
}

std::vector<JobGroup> Node::take(const std::function<Choice(const JobGroup&)>& choose) {
    std::vector<JobGroup> taken;
    for (auto group = queue_.end(); group != queue_.begin();) {
        const Choice choice = choose(*--group);
        if (choice == Choice::stop) break;
        if (choice == Choice::leave) continue;
        taken.push_back(*group);
        group = erase(group);
    }
    std::ranges::reverse(taken);
    return taken;
}

std::vector<JobGroup> Node::take_for(NodeId peer, std::size_t count) {
    return take([&](const JobGroup& group) {
        if (count == 0 || retired_[peer]) return Choice::stop;
        if (!accepts(peer, group)) return Choice::leave;
        --count;
        return Choice::take;
    });
}

void Node::deal(std::size_t count, Note::Kind kind, const std::function<NodeId(const JobGroup&)>& place) {
    std::map<NodeId, std::vector<JobGroup>> shares;
    take([&](const JobGroup& group) {
        if (count-- == 0) return Choice::stop;
        const NodeId to = place(group);
        if (to == id_) return Choice::leave;
        shares[to].push_back(group);
        return Choice::take;
    });
    for (auto& [to, groups] : shares) {
        std::ranges::reverse(groups);
        send(to, kind, std::move(groups));
    }
}

void Node::send(Note note) {
    note.from = id_;
    note.status = status();
    for (JobGroup& group : note.groups) ++group.moves;
    outbox_.push_back(std::move(note));
}

void Node::send(NodeId to, Note::Kind kind, std::vector<JobGroup> groups) {
    send({.kind = kind, .to = to, .groups = std::move(groups)});
}

void Node::broadcast(Note::Kind kind, std::uint32_t number) {
    // Starting after this node keeps the first of the roster from always being first.
    for (std::size_t step = 1; step < roster_.size(); ++step) {
        send({.kind = kind, .to = NodeId((id_ + step) % roster_.size()), .number = number});
    }
}

void Node::add(const std::vector<JobGroup>& groups) {
    for (const JobGroup& group : groups) {
        places_[group.id] = queue_.insert(queue_.end(), group);
        waiting_work_ += group.work;
    }
}

void Node::reweigh(GroupId group, double work) {
    const auto place = places_.find(group);
    if (place != places_.end()) waiting_work_ += work - std::exchange(place->second->work, work);
}

void Node::start(JobGroup group) {
    if (const auto place = places_.find(group.id); place != places_.end()) erase(place->second);
    free_at_s_ = (running_.empty() ? now_s_ : std::max(free_at_s_, now_s_)) + group.work / roster_[id_].speed;
    running_.emplace(group.id, group.work);
    running_work_ += group.work;
}

void Node::finish(GroupId group) {
    running_work_ = running_.size() > 1 ? std::max(0.0, running_work_ - running_.at(group)) : 0;
    running_.erase(group);
    free_at_s_ = now_s_ + running_work_ / roster_[id_].speed;
    ++finished_;
}

}  // namespace pdlb::schedule
