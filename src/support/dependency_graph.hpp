#pragma once

#include <cstddef>
#include <unordered_map>
#include <vector>

namespace pdlb::inline support {

/// Which tasks wait for which, by counting each one's unmet needs (Kahn, 1962). `Task` is a number or a pointer. A task
/// with no edges takes no room.
template <class Task>
class DependencyGraph {
public:
    /// `task` waits for `needed`, which must not have finished.
    void add_edge(const Task& needed, const Task& task) {
        std::vector<Task>& followers = followers_[needed];
        if (!followers.empty() && followers.back() == task) return;
        followers.push_back(task);
        hold(task);
    }
    /// `task` also waits for one call of `release`.
    void hold(const Task& task) { ++unmet_[task]; }
    /// True if that has made it ready. False, too, for one that has finished.
    bool release(const Task& task) {
        const auto found = unmet_.find(task);
        if (found == unmet_.end() || --found->second > 0) return false;
        unmet_.erase(found);
        return true;
    }
    bool is_ready(const Task& task) const { return !unmet_.contains(task); }
    bool has_followers(const Task& task) const { return followers_.contains(task); }

    /// Forgets the task, whether or not it was ready. Returns the tasks that this has made ready.
    std::vector<Task> finish(const Task& task) {
        std::vector<Task> followers = remove(task);
        std::erase_if(followers, [&](const Task& follower) { return !release(follower); });
        return followers;
    }
    /// Likewise for one that did not succeed. Returns the unfinished tasks that wait for it, which never become ready.
    std::vector<Task> fail(const Task& task) {
        std::vector<Task> followers = remove(task);
        std::erase_if(followers, [&](const Task& follower) { return is_ready(follower); });
        return followers;
    }

private:
    /// Returns its followers.
    std::vector<Task> remove(const Task& task) {
        unmet_.erase(task);
        auto entry = followers_.extract(task);
        return entry ? std::move(entry.mapped()) : std::vector<Task>();
    }

    std::unordered_map<Task, std::size_t> unmet_;
    std::unordered_map<Task, std::vector<Task>> followers_;
};

}  // namespace pdlb::inline support
