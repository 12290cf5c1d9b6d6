#pragma once

#include <array>
#include <deque>

#include "schedule/sharing/note.hpp"

namespace pdlb::schedule {

/// The three lists of the stable methods: the other nodes by their last reported state, most recent first.
class Directory {
public:
    enum class Role : std::uint8_t { sender, ok, receiver };

    /// At first, all the others are taken for receivers.
    Directory(NodeId self, std::size_t nodes);

    void file(NodeId node, Role role);
    /// Whom a sender polls: the receivers, most recent first.
    std::vector<NodeId> likely_receivers(std::size_t most) const;
    /// Whom a receiver polls: the senders, most recent first; then those that were fine, and then the receivers, each
    /// oldest first, since old reports are the likeliest to have changed.
    std::vector<NodeId> likely_senders(std::size_t most) const;

private:
    std::deque<NodeId>& list(Role role) { return lists_[std::size_t(role)]; }
    const std::deque<NodeId>& list(Role role) const { return lists_[std::size_t(role)]; }

    std::vector<Role> roles_;
    std::array<std::deque<NodeId>, 3> lists_;
};

}  // namespace pdlb::schedule
