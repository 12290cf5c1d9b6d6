// The default policy, which aims at the shortest makespan. docs/scheduling.md states its rules.

#include <algorithm>
#include <array>
#include <limits>

#include "schedule/policy.hpp"
#include "schedule/projected_load.hpp"

namespace pdlb::schedule {
namespace {

/// Added to loads that divide, since they may be zero.
constexpr double epsilon_s = 1e-9;

/// The task's load on `device`, for each second of its load on `other`.
double relative_cost(const ProjectedLoad& load, const Task& task, std::size_t device, std::size_t other) {
    return (load.of(task, device).peak() + epsilon_s) / (load.of(task, other).peak() + epsilon_s);
}

struct Placement {
    QueuedTask* task = nullptr;
    std::size_t device = 0;
    double order = 0;
};

template <class Key>
void sort_by(std::vector<Placement>& plan, const Key& key) {
    for (Placement& entry : plan) entry.order = key(entry);
    std::ranges::stable_sort(plan, {}, &Placement::order);
}

double longest_first(const Placement& entry) {
    return -entry.task->seconds_on(entry.device);
}

/// Each device in turn takes every task whose move shortens the run, starting with the lowest relative cost.
void balance(ProjectedLoad& load, std::vector<Placement>& plan, std::size_t devices) {
    sort_by(plan, longest_first);  // This breaks ties.
    for (std::size_t taker = devices; devices > 1 && taker-- > 0;) {
        sort_by(plan, [&](const Placement& entry) {
            return entry.task->runs_on(taker) ? relative_cost(load, *entry.task, taker, entry.device) : 0;
        });
        for (auto& [task, device, order] : plan) {
            if (device == taker || !task->runs_on(taker) || load.gain_s(*task, device, taker) <= 0) continue;
            load.add(*task, device, -1);
            load.add(*task, taker);
            device = taker;
        }
    }
}

/// Gives each task its place in its deque, from 0 to 1.
///
/// A device with one lane starts with the tasks that suit it best, so that doubtful ones are decided last, when most
/// is known. One with many lanes starts with the longest, which would otherwise end the run alone. It interleaves
/// compute-bound and transfer-bound tasks, to keep both resources busy.
void order_deques(const ProjectedLoad& load, std::vector<Placement>& plan, const Machine& machine) {
    sort_by(plan, longest_first);
    sort_by(plan, [&](const Placement& entry) {
        if (machine.devices[entry.device].lanes > 1) return entry.order;
        double advantage = std::numeric_limits<double>::infinity();
        for (std::size_t other = 0; other < machine.devices.size(); ++other) {
            if (other == entry.device || !entry.task->runs_on(other)) continue;
            advantage = std::min(advantage, relative_cost(load, *entry.task, other, entry.device));
        }
        return -advantage;
    });

    std::vector<std::array<double, 2>> totals(machine.devices.size());
    const auto total_for = [&](const Placement& entry) -> double& {
        const Load own = load.of(*entry.task, entry.device);
        const bool computes = machine.devices[entry.device].lanes > 1 && own.compute > std::max(own.link, own.host);
        return totals[entry.device][computes ? 1 : 0];
    };
    for (Placement& entry : plan) {
        entry.order = total_for(entry);
        total_for(entry) += load.of(*entry.task, entry.device).peak() + epsilon_s;
    }
    for (Placement& entry : plan) entry.order /= total_for(entry);
}

/// Tasks that all find a free lane at once cannot end the run late. Those with least data go first, so that the device
/// computes while the others' data travels.
void order_single_waves(const RunQueues& queues, std::vector<Placement>& plan) {
    for (std::size_t device = 0; device < queues.device_count(); ++device) {
        const auto tasks = std::size_t(std::ranges::count(plan, device, &Placement::device)) +
                           queues.view(device, device).size() + queues.busy_workers(device);
        if (tasks > queues.machine().devices[device].lanes) continue;
        for (Placement& entry : plan) {
            if (entry.device != device) continue;
            const double host_s = entry.task->estimates[device]->host_s;
            entry.order = host_s / (1 + host_s);
        }
    }
}

/// Whether `other` would finish all its work, and this task too, before the owner could finish this task alone.
bool is_left_for(const ProjectedLoad& load, const QueuedTask* task, std::size_t other) {
    if (task == nullptr || !task->runs_on(other)) return false;
    const std::size_t owner = task->owner.value();
    return task->seconds_on(other) < task->seconds_on(owner) &&
           load.finish_if_moved_s(*task, owner, other) < ProjectedLoad::cautious_seconds(*task, owner, other);
}

/// A much slower thief of tasks in bulk only delays the threads that feed their owner, unless the owner has stalled.
bool would_slow_owner(const RunQueues& queues, const ProjectedLoad& load, const QueuedTask& task, std::size_t thief,
                      double now_s) {
    constexpr double most_relative_cost = 8;
    constexpr double longest_batch_s = 5e-3;
    const std::size_t owner = task.owner.value();
    const auto has_stalled = [&](const RunQueues::Worker& worker) {
        return worker.tasks > 0 && now_s - worker.start_s > longest_batch_s;
    };
    return task.in_bulk && queues.first(owner, owner)->in_bulk && queues.open_at_s[owner] == 0 &&
           std::ranges::none_of(queues.workers[owner], has_stalled) &&
           relative_cost(load, task, thief, owner) > most_relative_cost;
}

/// The task at the bottom of a deque, if stealing it shortens the run; otherwise one that its owner has left for the
/// thief. Of several, it is the one whose device would finish last.
QueuedTask* steal(const RunQueues& queues, const ProjectedLoad& load, std::size_t thief, double now_s) {
    QueuedTask* chosen = nullptr;
    double latest_s = 0;
    for (std::size_t victim = 0; victim < queues.device_count(); ++victim) {
        QueuedTask* task = queues.first(victim, thief);
        if (victim == thief || task == nullptr) continue;
        if (load.gain_s(*task, victim, thief) <= 0 || would_slow_owner(queues, load, *task, thief, now_s)) {
            task = queues.first(victim, victim);
            if (!is_left_for(load, task, thief)) continue;
        }
        if (load.finish_with_s(*task, victim) < latest_s) continue;
        latest_s = load.finish_with_s(*task, victim);
        chosen = task;
    }
    return chosen;
}

/// A task that is mostly decoding and encoding need not wait for its own device, which may still be opening.
QueuedTask* steal_for_idle_core(const RunQueues& queues, std::size_t thief) {
    constexpr double most_time_over_coding = 1.5;
    std::size_t busy_cores = 0;
    for (std::size_t device = 0; device < queues.device_count(); ++device) busy_cores += queues.busy_workers(device);
    for (std::size_t victim = 0; victim < queues.device_count() && busy_cores < queues.machine().cores; ++victim) {
        QueuedTask* task = queues.first(victim, thief);
        if (task == nullptr) continue;
        const double coding_s = task->estimates[thief]->coding_s;
        if (ProjectedLoad::cautious_seconds(*task, thief, victim) < most_time_over_coding * coding_s) return task;
    }
    return nullptr;
}

class AutoPolicy final : public Policy {
public:
    /// Planning costs time for every queued task, so it is done only when as many have come as were there before.
    /// Until then the new ones are shared out among themselves, and go behind the others. Tasks in bulk go last.
    void place(RunQueues& queues, std::span<QueuedTask* const> tasks, double now_s) override {
        if (tasks.empty()) return;
        std::vector<QueuedTask*> all;
        const auto to_plan = std::size_t(std::ranges::count(tasks, false, &QueuedTask::in_bulk));
        unplanned_ += to_plan;
        if (queues.queued() == 0 || (to_plan > 0 && 2 * unplanned_ >= queues.queued() + tasks.size())) {
            all = queues.remove_all();
            unplanned_ = 0;
        }
        all.insert(all.end(), tasks.begin(), tasks.end());
        ProjectedLoad load(queues, now_s);
        std::vector<Placement> plan;
        std::vector<Placement> bulk;
        for (QueuedTask* task : all) {
            const std::size_t device = task->device_of_least([&](std::size_t on) { return load.of(*task, on).peak(); });
            load.add(*task, device);
            (task->in_bulk ? bulk : plan).push_back({task, device, 1});
        }
        balance(load, plan, queues.device_count());
        order_deques(load, plan, queues.machine());
        order_single_waves(queues, plan);
        plan.insert(plan.end(), bulk.begin(), bulk.end());

        // Aging: a task goes first once this many have arrived after it, so that none waits for ever.
        const std::size_t aging_limit = 4 * std::max<std::size_t>(all.size(), 1024);
        for (const Placement& entry : plan) {
            const bool has_aged = tasks.back()->arrival > entry.task->arrival + aging_limit;
            queues.put(*entry.task, entry.device, [&](std::size_t device) {
                if (device != entry.device) return relative_cost(load, *entry.task, device, entry.device);
                return has_aged ? -1 : double(unplanned_) + entry.order;
            });
        }
    }

    QueuedTask* choose(const RunQueues& queues, std::size_t device, double now_s) const override {
        // A batch asks for hundreds of tasks, so the plain case must be quick.
        QueuedTask* top = queues.first(device, device);
        const auto seconds = [&](std::size_t on) { return top->seconds_on(on); };
        if (queues.device_count() == 1 || (top != nullptr && top->device_of_least(seconds) == device)) return top;
        const ProjectedLoad load(queues, now_s);
        for (std::size_t other = 0; other < queues.device_count(); ++other) {
            if (is_left_for(load, top, other)) top = nullptr;
        }
        if (top != nullptr) return top;
        QueuedTask* const stolen = steal(queues, load, device, now_s);
        return stolen != nullptr ? stolen : steal_for_idle_core(queues, device);
    }

private:
    std::size_t unplanned_ = 0;
};

}  // namespace

std::unique_ptr<Policy> make_auto_policy() {
    return std::make_unique<AutoPolicy>();
}

}  // namespace pdlb::schedule
