#include "schedule/run_queues.hpp"

#include <algorithm>
#include <cassert>

namespace pdlb::schedule {

RunQueues::RunQueues(Machine machine)
    : open_at_s(machine.devices.size()),
      machine_(std::move(machine)),
      views_(device_count() * device_count()),
      queued_loads_(device_count()) {
    for (std::size_t device = 0; device < device_count(); ++device)
        workers.emplace_back(machine_.worker_threads(device));
}

void RunQueues::insert(QueuedTask& task, std::size_t owner) {
    assert(!task.owner && task.runs_on(owner) && task.ranks[owner]);
    task.owner = owner;
    for (std::size_t taker = 0; taker < device_count(); ++taker) {
        std::set<Slot>& slots = views_[owner * device_count() + taker];
        if (task.ranks[taker]) slots.insert(slots.end(), {*task.ranks[taker], &task});
    }
    queued_loads_[owner].add(Load::of(*task.estimates[owner], machine_, owner));
}

void RunQueues::remove(QueuedTask& task) {
    const std::size_t owner = task.owner.value();
    for (std::size_t taker = 0; taker < device_count(); ++taker) {
        if (!task.ranks[taker]) continue;
        std::set<Slot>& slots = views_[owner * device_count() + taker];
        // In a flood of equal tasks it is the first for every device, and needs no search.
        slots.erase(slots.begin()->task == &task ? slots.begin() : slots.find({*task.ranks[taker], &task}));
    }
    queued_loads_[owner].add(Load::of(*task.estimates[owner], machine_, owner), -1);
    if (view(owner, owner).empty()) queued_loads_[owner] = {};  // Forgets rounding errors.
    task.owner.reset();
}

std::vector<QueuedTask*> RunQueues::remove_all() {
    std::vector<QueuedTask*> tasks;
    for (std::size_t owner = 0; owner < device_count(); ++owner) {
        for (const Slot& slot : view(owner, owner)) tasks.push_back(slot.task);
        queued_loads_[owner] = {};
    }
    for (std::set<Slot>& slots : views_) slots.clear();
    for (QueuedTask* task : tasks) task->owner.reset();
    std::ranges::sort(tasks, {}, &QueuedTask::arrival);
    return tasks;
}

QueuedTask* RunQueues::first(std::size_t owner, std::size_t taker) const {
    const std::set<Slot>& slots = view(owner, taker);
    return slots.empty() ? nullptr : slots.begin()->task;
}

QueuedTask* RunQueues::earliest_for(std::size_t taker) const {
    QueuedTask* earliest = nullptr;
    for (std::size_t owner = 0; owner < device_count(); ++owner) {
        QueuedTask* task = first(owner, taker);
        if (task != nullptr && (earliest == nullptr || task->arrival < earliest->arrival)) earliest = task;
    }
    return earliest;
}

std::size_t RunQueues::queued() const {
    std::size_t count = 0;
    for (std::size_t owner = 0; owner < device_count(); ++owner) count += view(owner, owner).size();
    return count;
}

std::size_t RunQueues::busy_workers(std::size_t device) const {
    return std::size_t(std::ranges::count_if(workers[device], [](const Worker& worker) { return worker.tasks > 0; }));
}

}  // namespace pdlb::schedule
