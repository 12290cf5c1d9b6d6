#include "schedule/sharing/directory.hpp"

#include <algorithm>

namespace pdlb::schedule {
namespace {

template <class Iterator>
void fill_up(std::vector<NodeId>& nodes, std::size_t most, Iterator first, const Iterator& last) {
    for (; first != last && nodes.size() < most; ++first) nodes.push_back(*first);
}

}  // namespace

Directory::Directory(NodeId self, std::size_t nodes) : roles_(nodes, Role::receiver) {
    for (std::size_t step = 1; step < nodes; ++step) list(Role::receiver).push_back(NodeId((self + step) % nodes));
}

void Directory::file(NodeId node, Role role) {
    std::deque<NodeId>& earlier = list(roles_[node]);
    earlier.erase(std::ranges::find(earlier, node));
    list(role).push_front(node);
    roles_[node] = role;
}

std::vector<NodeId> Directory::likely_receivers(std::size_t most) const {
    std::vector<NodeId> nodes;
    fill_up(nodes, most, list(Role::receiver).begin(), list(Role::receiver).end());
    return nodes;
}

std::vector<NodeId> Directory::likely_senders(std::size_t most) const {
    std::vector<NodeId> nodes;
    fill_up(nodes, most, list(Role::sender).begin(), list(Role::sender).end());
    for (const Role role : {Role::ok, Role::receiver}) fill_up(nodes, most, list(role).rbegin(), list(role).rend());
    return nodes;
}

}  // namespace pdlb::schedule
