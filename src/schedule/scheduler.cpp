#include "schedule/scheduler.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <utility>

namespace pdlb::schedule {
namespace {

/// A batch is a few milliseconds long. A CPU's driver takes 10× as long for a launch as a GPU's.
constexpr std::size_t max_gpu_batch_tasks = 256;
constexpr std::size_t max_cpu_batch_tasks = 64;
/// Lanes that do nothing but make driver calls get in each other's way.
constexpr std::ptrdiff_t max_batches_on_device = 2;
/// A batch is decoded and encoded by one core, so it must leave work for the others.
constexpr double max_batch_coding_s = 4e-3;
/// Too few threads idle a core, while spare ones only wait, so coding counts for this many times its estimate.
constexpr double coding_allowance = 4;

/// A task this small spends most of its time waiting for the device to answer, and a batch waits only once.
bool may_join_batch(const Task& task, std::size_t device) {
    constexpr std::size_t tiny_bytes = std::size_t{128} << 10U;
    constexpr double tiny_work_s = 100e-6;
    constexpr double tiny_overhead_s = 500e-6;
    const std::optional<Estimate>& estimate = task.estimates[device];
    return estimate && task.batchable && task.memory <= tiny_bytes && estimate->kernel_s <= tiny_work_s &&
           estimate->launch_s <= tiny_overhead_s;
}

bool is_tiny_somewhere(const QueuedTask* task) {
    for (std::size_t device = 0; device < task->estimates.size(); ++device) {
        if (may_join_batch(*task, device)) return task->estimates[device]->coding_s == 0;
    }
    return false;
}

/// Marks the tiny ones among `tasks`, which must be in no deque, as `in_bulk` if they are enough to fill a batch, and
/// cuts their estimates to what they add to one.
void mark_bulk(std::span<QueuedTask* const> tasks, const Machine& machine) {
    constexpr double batched_launch_s = 4e-6;  // On a GPU: between a fused launch and a separate one.
    const bool are_many = std::cmp_greater_equal(std::ranges::count_if(tasks, is_tiny_somewhere), max_cpu_batch_tasks);
    for (QueuedTask* task : tasks) {
        task->in_bulk = are_many && is_tiny_somewhere(task);
        for (std::size_t device = 0; task->in_bulk && device < machine.devices.size(); ++device) {
            if (machine.devices[device].kind != DeviceKind::gpu || !may_join_batch(*task, device)) continue;
            double& launch_s = task->estimates[device]->launch_s;
            launch_s = std::min(launch_s, batched_launch_s * double(task->launches));
        }
    }
}

std::size_t memory_in_use(const std::vector<RunQueues::Worker>& workers) {
    std::size_t bytes = 0;
    for (const RunQueues::Worker& worker : workers) bytes += worker.memory;
    return bytes;
}

/// On average: each worker thread takes one lane for the part of its time that is not coding.
double lanes_in_use(const std::vector<RunQueues::Worker>& workers) {
    double lanes = 0;
    for (const RunQueues::Worker& worker : workers) {
        if (worker.tasks == 0 || worker.is_set_aside) continue;
        const double lane_s = worker.predicted_s - worker.coding_s;
        lanes += worker.coding_s > 0 ? lane_s / (lane_s + coding_allowance * worker.coding_s) : 1;
    }
    return lanes;
}

}  // namespace

Scheduler::Scheduler(Machine machine, std::string_view policy, std::uint64_t seed)
    : queues_(std::move(machine)), policy_(make_policy(policy, queues_.machine(), seed)) {}

void Scheduler::add(std::vector<Task> tasks, double now_s) {
    std::vector<QueuedTask*> added;
    added.reserve(tasks.size());
    for (Task& task : tasks) {
        const TaskId id = task.id;
        assert(task.estimates.size() == queues_.device_count() && task.runs_somewhere());
        added.push_back(&tasks_.emplace(id, QueuedTask{std::move(task), arrivals_++}).first->second);
    }
    mark_bulk(added, machine());
    policy_->place(queues_, added, now_s);
    assert(std::ranges::all_of(added, [](const QueuedTask* task) { return task->owner.has_value(); }));
}

double Scheduler::work_s() const {
    double sum_s = 0;
    for (std::size_t device = 0; device < queues_.device_count(); ++device) {
        Load load = queues_.queued_load(device);
        for (const RunQueues::Worker& worker : queues_.workers[device]) load.add(worker.load);
        sum_s += load.peak();
    }
    return sum_s / double(queues_.device_count());
}

bool Scheduler::withdraw(TaskId task) {
    const auto found = tasks_.find(task);
    if (found == tasks_.end()) return false;
    queues_.remove(found->second);
    tasks_.erase(found);
    return true;
}

bool Scheduler::fits(const Task& task, std::size_t device) const {
    if (memory_in_use(queues_.workers[device]) + task.memory > machine().devices[device].memory_bytes) return false;
    if (!machine().memory_bytes) return true;
    std::size_t everywhere = task.memory;
    for (const auto& workers : queues_.workers) everywhere += memory_in_use(workers);
    return everywhere <= *machine().memory_bytes;
}

std::vector<Assignment> Scheduler::take(std::size_t device, unsigned worker_number, double now_s) {
    std::vector<RunQueues::Worker>& workers = queues_.workers[device];
    const DeviceInfo& info = machine().devices[device];
    std::vector<Assignment> taken;
    if (lanes_in_use(workers) >= info.lanes) return taken;
    RunQueues::Worker& worker = workers[worker_number];
    assert(worker.tasks == 0 && "a worker thread finishes before it takes more");
    worker.start_s = now_s;
    const auto is_batch = [](const RunQueues::Worker& other) { return other.tasks > 1 && other.coding_s == 0; };
    const bool has_enough_batches = std::ranges::count_if(workers, is_batch) >= max_batches_on_device;
    const std::size_t max_tasks = info.kind == DeviceKind::gpu ? max_gpu_batch_tasks : max_cpu_batch_tasks;
    while (taken.size() < max_tasks && worker.coding_s < max_batch_coding_s) {
        QueuedTask* task = policy_->choose(queues_, device, now_s);
        // A task that does not fit waits for room, and is not overtaken: smaller ones could starve it.
        if (task == nullptr || !fits(*task, device)) break;
        assert(task->runs_on(device) && "a policy chooses only what the device can run");
        const Estimate& estimate = *task->estimates[device];
        const bool joins = may_join_batch(*task, device);
        if (taken.empty() ? joins && has_enough_batches && estimate.coding_s == 0 : !joins) break;

        ++worker.tasks;
        worker.may_be_endless = task->may_be_endless;
        worker.memory += task->memory;
        worker.predicted_s += estimate.total_s();
        worker.coding_s += estimate.coding_s;
        worker.load.add(Load::of(estimate, machine(), device));
        taken.push_back({task->id, policy_->has_owners() && task->owner != device});
        withdraw(task->id);
        if (!joins) break;
    }
    return taken;
}

void Scheduler::finish(std::size_t device, unsigned worker, std::optional<double> lane_s) {
    const RunQueues::Worker ended = std::exchange(queues_.workers[device][worker], {});
    if (ended.tasks > 0) policy_->note_end(queues_, device, ended.memory, lane_s);
}

std::size_t Scheduler::set_aside_overrun(std::size_t device, double now_s) {
    std::vector<RunQueues::Worker>& workers = queues_.workers[device];
    const auto aside = std::size_t(std::ranges::count_if(workers, &RunQueues::Worker::is_set_aside));
    const std::size_t lanes = machine().devices[device].lanes + aside;
    const std::size_t busy = queues_.busy_workers(device);
    const bool is_holding_up = busy > lanes || (busy == lanes && queues_.earliest_for(device) != nullptr);
    if (!is_holding_up || lanes == workers.size()) return aside;
    const auto has_overrun = [&](const RunQueues::Worker& worker) {
        return worker.may_be_endless && !worker.is_set_aside &&
               now_s - worker.start_s >
                   std::max(std::ldexp(least_overrun_s, int(aside)), overrun_factor * worker.predicted_s);
    };
    const auto overrun = std::ranges::find_if(workers, has_overrun);
    if (overrun == workers.end()) return aside;
    overrun->is_set_aside = true;
    return aside + 1;
}

void Scheduler::revise(const std::function<void(Task&)>& update, double now_s) {
    if (!policy_->uses_estimates()) return;
    const std::vector<QueuedTask*> tasks = queues_.remove_all();
    for (QueuedTask* task : tasks) update(*task);
    mark_bulk(tasks, machine());
    policy_->place(queues_, tasks, now_s);
}

std::vector<TaskId> Scheduler::lose(std::size_t device, double now_s) {
    std::vector<QueuedTask*> kept;
    std::vector<TaskId> stranded;
    for (QueuedTask* task : queues_.remove_all()) {
        task->estimates[device].reset();
        if (task->runs_somewhere()) {
            kept.push_back(task);
        } else {
            stranded.push_back(task->id);
        }
    }
    for (const TaskId task : stranded) tasks_.erase(task);
    policy_->place(queues_, kept, now_s);
    return stranded;
}

}  // namespace pdlb::schedule
