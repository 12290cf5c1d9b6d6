#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "schedule/load.hpp"
#include "schedule/task.hpp"

namespace pdlb::schedule {

struct QueuedTask : Task {
    std::uint64_t arrival = 0;         ///< Counts up with each task that is added.
    std::optional<std::size_t> owner;  ///< The device in whose deque it is.
    /// By device: the lowest rank is taken first, and none means that the device does not take it.
    /// The owner's ranks order the deque from the top, and a thief's from the bottom.
    std::vector<std::optional<double>> ranks;
    bool in_bulk = false;  ///< One of many tiny tasks, each of which costs about as much to plan as to run.
};

/// What the policies look at and arrange: a deque for each device, and what each worker thread is running.
class RunQueues {
public:
    struct Slot {
        double rank = 0;
        QueuedTask* task = nullptr;

        bool operator<(const Slot& other) const {
            return rank != other.rank ? rank < other.rank : task->arrival < other.task->arrival;
        }
    };

    struct Worker {
        std::size_t tasks = 0;  ///< None if it is free.
        std::size_t memory = 0;
        double start_s = 0;
        double predicted_s = 0;
        double coding_s = 0;  ///< Of that time.
        Load load;
        bool may_be_endless = false;
        bool is_set_aside = false;  ///< It has overrun, and no longer counts against the device's lanes.
    };

    explicit RunQueues(Machine machine);

    const Machine& machine() const { return machine_; }
    std::size_t device_count() const { return machine_.devices.size(); }

    /// Puts a task that is in no deque into `owner`'s. `rank_for(device)` is asked for each device that it runs on.
    template <class RankFor>
    void put(QueuedTask& task, std::size_t owner, const RankFor& rank_for) {
        task.ranks.assign(device_count(), std::nullopt);
        for (std::size_t device = 0; device < device_count(); ++device) {
            if (task.runs_on(device)) task.ranks[device] = rank_for(device);
        }
        insert(task, owner);
    }
    /// Takes the task out of its deque. Its estimates may change only while it is in none.
    void remove(QueuedTask& task);
    /// Empties every deque, and returns the tasks in order of arrival.
    std::vector<QueuedTask*> remove_all();

    /// The tasks of `owner`'s deque that `taker` may take, in the order in which it would. Each thief has an index of
    /// its own, so that it never searches past tasks that it cannot run.
    const std::set<Slot>& view(std::size_t owner, std::size_t taker) const {
        return views_[owner * device_count() + taker];
    }
    QueuedTask* first(std::size_t owner, std::size_t taker) const;
    std::size_t queued() const;
    std::size_t busy_workers(std::size_t device) const;
    /// The earliest of all the tasks that `taker` may take, where those have one rank.
    QueuedTask* earliest_for(std::size_t taker) const;
    const Load& queued_load(std::size_t device) const { return queued_loads_[device]; }

    std::vector<std::vector<Worker>> workers;  ///< By device.
    std::vector<double> open_at_s;             ///< By device: when it is expected to start taking tasks; 0 once it has.

private:
    void insert(QueuedTask& task, std::size_t owner);

    Machine machine_;
    std::vector<std::set<Slot>> views_;
    std::vector<Load> queued_loads_;
};

}  // namespace pdlb::schedule
