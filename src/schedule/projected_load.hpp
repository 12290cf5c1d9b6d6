#pragma once

#include <cstddef>
#include <vector>

#include "schedule/run_queues.hpp"

namespace pdlb::schedule {

/// All that the machine still has to do, running and queued, and what moving one task would change.
class ProjectedLoad {
public:
    ProjectedLoad(const RunQueues& queues, double now_s);

    Load of(const Task& task, std::size_t device) const { return Load::of(*task.estimates[device], machine_, device); }
    void add(const Task& task, std::size_t device, double times = 1) { load_.add(device, of(task, device), times); }

    /// Seconds until `device` is done with all its tasks, of which `task` is one.
    double finish_with_s(const Task& task, std::size_t device) const;
    /// The same, were `task` moved from `from` to `to`.
    double finish_if_moved_s(const Task& task, std::size_t from, std::size_t to) const;
    /// How much sooner both devices would be done, were `task` moved, than `from` is now. Negative if they are later.
    double gain_s(const Task& task, std::size_t from, std::size_t to) const;
    /// The task's time on `device`, counting its loss against `other` twice unless the history confirms it. A task
    /// that outlasts its estimate on the slower device holds up the whole pool, and cannot be taken back.
    static double cautious_seconds(const Task& task, std::size_t device, std::size_t other);

private:
    Load leaving(const Task& task, std::size_t device) const { return Load{}.add(of(task, device), -1); }

    const Machine& machine_;
    MachineLoad load_;
};

}  // namespace pdlb::schedule
