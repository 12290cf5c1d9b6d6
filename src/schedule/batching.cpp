#include "schedule/batching.hpp"

#include <algorithm>

namespace pdlb::core {
namespace {

constexpr double tiny_work_s = 100e-6;
constexpr std::size_t tiny_bytes = std::size_t{128} << 10U;
constexpr double tiny_overhead_s = 500e-6;
constexpr std::ptrdiff_t least_bulk_tasks = 64;
/// On a GPU: between a launch that is merged with others and one that is not.
constexpr double batched_launch_s = 4e-6;

bool is_tiny_somewhere(const QueuedTask* task) {
    for (std::size_t device = 0; device < task->estimates.size(); ++device) {
        if (task->runs_on(device) && may_join_batch(*task, device)) return task->estimates[device]->coding_s == 0;
    }
    return false;
}

}  // namespace

bool may_join_batch(const Task& task, std::size_t device) {
    const Estimate& estimate = *task.estimates[device];
    return task.batchable && task.memory <= tiny_bytes && estimate.kernel_s <= tiny_work_s &&
           estimate.launch_s <= tiny_overhead_s;
}

void mark_bulk(std::span<QueuedTask* const> tasks, const Machine& machine) {
    const bool are_many = std::ranges::count_if(tasks, is_tiny_somewhere) >= least_bulk_tasks;
    for (QueuedTask* task : tasks) {
        task->in_bulk = are_many && is_tiny_somewhere(task);
        for (std::size_t device = 0; task->in_bulk && device < machine.devices.size(); ++device) {
            if (machine.devices[device].kind != DeviceKind::gpu || !task->runs_on(device)) continue;
            double& launch_s = task->estimates[device]->launch_s;
            if (may_join_batch(*task, device)) launch_s = std::min(launch_s, batched_launch_s * double(task->launches));
        }
    }
}

}  // namespace pdlb::core
