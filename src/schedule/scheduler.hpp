#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "schedule/policy.hpp"

namespace pdlb::schedule {

struct Assignment {
    TaskId task = 0;
    bool stolen = false;
};

/// Puts tasks on the lanes of a machine's devices. It is a state machine, with no thread, clock or OpenCL in it: the
/// worker threads, under their lock, and the simulator drive the same code. After any event, any free worker thread may
/// find work; one that found none while tasks were queued may also find some as time passes.
class Scheduler {
public:
    /// Throws InputError for a wrong policy.
    Scheduler(Machine machine, std::string_view policy, std::uint64_t seed = 1);

    const Machine& machine() const { return queues_.machine(); }
    /// The mean, over the devices, of the seconds that their queued and running tasks take of their busiest resource.
    double work_s() const;
    std::size_t queued() const { return tasks_.size(); }
    /// The device in whose deque a queued task is.
    std::size_t owner_of(TaskId task) const { return tasks_.at(task).owner.value(); }

    /// Tasks added together are placed together. Each must run on some device. A task that a device has refused is
    /// added again, without that device.
    void add(std::vector<Task> tasks, double now_s);
    /// False if the task is not queued.
    bool withdraw(TaskId task);

    /// A worker thread is free: what it should run now. That is nothing, one task, or a batch of tiny ones. Running
    /// tasks never need more memory than their device, or the machine, has, and only those that decode or encode
    /// outnumber the lanes.
    std::vector<Assignment> take(std::size_t device, unsigned worker, double now_s);
    /// The worker thread has finished its tasks. If they succeeded, `lane_s` is their measured time, less the coding.
    void finish(std::size_t device, unsigned worker, std::optional<double> lane_s = std::nullopt);

    /// If a task that may be endless has far outlasted its estimate and keeps others waiting, it no longer counts
    /// against the device's lanes. Returns how many the device then needs beyond its own.
    std::size_t set_aside_overrun(std::size_t device, double now_s);

    /// Estimates have changed: `update` rewrites those of each queued task. It may give one another device.
    void revise(const std::function<void(Task&)>& update, double now_s);
    /// The device's lanes take no task until it has opened, which is expected then.
    void note_opening(std::size_t device, double open_at_s) { queues_.open_at_s[device] = open_at_s; }
    void note_open(std::size_t device) { queues_.open_at_s[device] = 0; }
    /// The device takes no more. Its tasks move; those that run nowhere else are withdrawn, and returned.
    std::vector<TaskId> lose(std::size_t device, double now_s);

private:
    bool fits(const Task& task, std::size_t device) const;

    RunQueues queues_;
    std::unique_ptr<Policy> policy_;
    std::unordered_map<TaskId, QueuedTask> tasks_;
    std::uint64_t arrivals_ = 0;
};

}  // namespace pdlb::schedule
