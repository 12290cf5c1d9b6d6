#pragma once

#include <algorithm>
#include <initializer_list>
#include <string>

#include "common/scratch.hpp"
#include "schedule/scheduler.hpp"
#include "schedule/simulate/simulator.hpp"

namespace pdlb::test {

using namespace schedule;

constexpr double never = -1;

inline DeviceInfo invented(const std::string& id, unsigned lanes = 1, std::size_t memory = SIZE_MAX) {
    const DeviceKind kind = id.starts_with("cpu") ? DeviceKind::cpu : DeviceKind::gpu;
    return {.id = id, .kind = kind, .compute_units = 16, .lanes = lanes, .memory_bytes = memory};
}

inline Machine cpu_and_gpu() {
    return {{invented("cpu0"), invented("gpu0")}};
}

/// A task that is all kernels, with exactly known times.
inline Task task(TaskId id, std::initializer_list<double> seconds, std::size_t memory = 0) {
    Task made{id, {}, memory};
    for (const double on_device : seconds) {
        made.estimates.emplace_back();
        if (on_device != never) made.estimates.back() = {.kernel_s = on_device, .basis = Estimate::Basis::history};
    }
    return made;
}

/// The tasks that `device` takes, one after the other, until it gets none.
inline std::vector<TaskId> drain(Scheduler& scheduler, std::size_t device) {
    std::vector<TaskId> ids;
    for (auto taken = scheduler.take(device, 0, 0); !taken.empty(); taken = scheduler.take(device, 0, 0)) {
        for (const Assignment& assignment : taken) ids.push_back(assignment.task);
        scheduler.finish(device, 0);
    }
    return ids;
}

inline double makespan(const Machine& machine, const std::string& policy, const std::vector<Task>& tasks) {
    std::vector<SimulatedJob> jobs;
    jobs.reserve(tasks.size());
    for (const Task& one : tasks) jobs.push_back({one});
    return std::ranges::max(simulate(machine, policy, jobs), {}, &SimulatedRun::end_s).end_s;
}

}  // namespace pdlb::test
