#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <utility>

#include "schedule/sharing/note.hpp"

namespace pdlb::schedule {

/// The three lists of the stable methods: the other nodes by their last reported state, most recent first.
class Directory {
public:
    enum class Role : std::uint8_t { sender, ok, receiver };

    /// At first, all the others are taken for receivers.
    Directory(NodeId self, std::size_t nodes) : roles_(nodes, Role::receiver) {
        for (std::size_t step = 1; step < nodes; ++step) list(Role::receiver).push_back(NodeId((self + step) % nodes));
    }

    void file(NodeId node, Role role) {
        std::deque<NodeId>& earlier = list(std::exchange(roles_[node], role));
        earlier.erase(std::ranges::find(earlier, node));
        list(role).push_front(node);
    }

    /// Whom a sender polls: the receivers, most recent first.
    std::vector<NodeId> likely_receivers(std::size_t most) const { return most_recent(Role::receiver, most); }

    /// Whom a receiver polls: the senders, most recent first; then those that were fine, and then the receivers, each
    /// oldest first, since old reports are the likeliest to have changed.
    std::vector<NodeId> likely_senders(std::size_t most) const {
        std::vector<NodeId> nodes = most_recent(Role::sender, most);
        for (const Role role : {Role::ok, Role::receiver})
            std::copy_n(list(role).rbegin(), std::min(list(role).size(), most - nodes.size()),
                        std::back_inserter(nodes));
        return nodes;
    }

private:
    std::vector<NodeId> most_recent(Role role, std::size_t most) const {
        return {list(role).begin(), list(role).begin() + std::ptrdiff_t(std::min(list(role).size(), most))};
    }
    std::deque<NodeId>& list(Role role) { return lists_[std::size_t(role)]; }
    const std::deque<NodeId>& list(Role role) const { return lists_[std::size_t(role)]; }

    std::vector<Role> roles_;
    std::array<std::deque<NodeId>, 3> lists_;
};

}  // namespace pdlb::schedule
