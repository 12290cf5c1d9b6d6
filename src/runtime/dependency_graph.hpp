#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

namespace pdlb::runtime {

/// Which tasks wait for which, by counting each one's unmet needs (Kahn, 1962). A task is any number that its owner
/// chooses. One with no edges takes no room.
class DependencyGraph {
public:
    using Task = std::uint64_t;

    /// `task` waits for `needed`, which must not have finished.
    void add_edge(Task needed, Task task);
    /// `task` also waits for one call of `release`.
    void hold(Task task) { ++unmet_[task]; }
    /// True if that has made it ready. False, too, for one that has finished.
    bool release(Task task);
    bool is_ready(Task task) const { return !unmet_.contains(task); }

    /// Forgets the task, whether or not it was ready. Returns the tasks that this has made ready.
    std::vector<Task> finish(Task task);
    /// Likewise for one that did not succeed. Returns the unfinished tasks that wait for it, which never become ready.
    std::vector<Task> fail(Task task);

private:
    std::vector<Task> remove(Task task);

    std::unordered_map<Task, std::size_t> unmet_;
    std::unordered_map<Task, std::vector<Task>> followers_;
};

}  // namespace pdlb::runtime
