#include "runtime/dependency_graph.hpp"

namespace pdlb::runtime {

void DependencyGraph::add_edge(Task needed, Task task) {
    std::vector<Task>& followers = followers_[needed];
    if (!followers.empty() && followers.back() == task) return;
    followers.push_back(task);
    hold(task);
}

bool DependencyGraph::release(Task task) {
    const auto found = unmet_.find(task);
    if (found == unmet_.end() || --found->second > 0) return false;
    unmet_.erase(found);
    return true;
}

/// Returns its followers.
std::vector<DependencyGraph::Task> DependencyGraph::remove(Task task) {
    unmet_.erase(task);
    auto entry = followers_.extract(task);
    return entry ? std::move(entry.mapped()) : std::vector<Task>();
}

std::vector<DependencyGraph::Task> DependencyGraph::finish(Task task) {
    std::vector<Task> followers = remove(task);
    std::erase_if(followers, [&](Task follower) { return !release(follower); });
    return followers;
}

std::vector<DependencyGraph::Task> DependencyGraph::fail(Task task) {
    std::vector<Task> followers = remove(task);
    std::erase_if(followers, [&](Task follower) { return is_ready(follower); });
    return followers;
}

}  // namespace pdlb::runtime
