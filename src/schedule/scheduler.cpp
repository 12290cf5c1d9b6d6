#include "schedule/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "schedule/batching.hpp"

namespace pdlb::core {
namespace {

// Lanes that do nothing but make driver calls get in each other's way.
constexpr std::ptrdiff_t max_batches_on_device = 2;

/// A batch is decoded and encoded by one core, so it must leave work for the others.
constexpr double max_batch_coding_s = 4e-3;
/// A seat too few idles a core, and one too many only waits, so coding is taken for this many times its estimate.
constexpr double coding_allowance = 4;

std::size_t memory_in_use(const std::vector<Board::Seat>& seats) {
    std::size_t bytes = 0;
    for (const Board::Seat& seat : seats) bytes += seat.memory;
    return bytes;
}

/// On average: each seat takes one lane for the part of its time that is not coding.
double lanes_in_use(const std::vector<Board::Seat>& seats) {
    double lanes = 0;
    for (const Board::Seat& seat : seats) {
        if (seat.tasks == 0 || seat.is_set_aside) continue;
        const double lane_s = seat.predicted_s - seat.coding_s;
        lanes += seat.coding_s > 0 ? lane_s / (lane_s + coding_allowance * seat.coding_s) : 1;
    }
    return lanes;
}

}  // namespace

Scheduler::Scheduler(Machine machine, std::string_view policy, std::uint64_t seed)
    : board_(std::move(machine)), policy_(make_policy(policy, board_.machine(), seed)) {}

void Scheduler::add(std::vector<Task> tasks, double now_s) {
    std::vector<QueuedTask*> added;
    added.reserve(tasks.size());
    for (Task& task : tasks) {
        const TaskId id = task.id;
        added.push_back(&tasks_.emplace(id, QueuedTask{std::move(task), arrivals_++}).first->second);
    }
    mark_bulk(added, machine());
    policy_->place(board_, added, now_s);
}

double Scheduler::work_s() const {
    double sum_s = 0;
    for (std::size_t device = 0; device < board_.device_count(); ++device) {
        Load load = board_.queued_load(device);
        for (const Board::Seat& seat : board_.seats[device]) load.add(seat.load);
        sum_s += load.peak();
    }
    return sum_s / double(board_.device_count());
}

bool Scheduler::withdraw(TaskId task) {
    const auto found = tasks_.find(task);
    if (found == tasks_.end()) return false;
    board_.remove(found->second);
    tasks_.erase(found);
    return true;
}

bool Scheduler::fits(const Task& task, std::size_t device) const {
    if (memory_in_use(board_.seats[device]) + task.memory > machine().devices[device].memory_bytes) return false;
    if (!machine().memory_bytes) return true;
    std::size_t everywhere = task.memory;
    for (const auto& seats : board_.seats) everywhere += memory_in_use(seats);
    return everywhere <= *machine().memory_bytes;
}

std::vector<Assignment> Scheduler::take(std::size_t device, unsigned seat_number, double now_s) {
    std::vector<Board::Seat>& seats = board_.seats[device];
    const DeviceInfo& info = machine().devices[device];
    std::vector<Assignment> taken;
    if (lanes_in_use(seats) >= info.lanes) return taken;
    Board::Seat& seat = seats[seat_number];
    seat.start_s = now_s;
    const auto is_batch = [](const Board::Seat& other) { return other.tasks > 1 && other.coding_s == 0; };
    const bool has_enough_batches = std::ranges::count_if(seats, is_batch) >= max_batches_on_device;
    while (taken.size() < max_batch_tasks(info.kind) && seat.coding_s < max_batch_coding_s) {
        QueuedTask* task = policy_->choose(board_, device, now_s);
        // A task that does not fit waits for room, and is not overtaken: smaller ones could starve it.
        if (task == nullptr || !fits(*task, device)) break;
        const Estimate& estimate = *task->estimates[device];
        const bool joins = may_join_batch(*task, device);
        if (taken.empty() ? joins && has_enough_batches && estimate.coding_s == 0 : !joins) break;

        ++seat.tasks;
        seat.may_be_endless = task->may_be_endless;
        seat.memory += task->memory;
        seat.predicted_s += estimate.total_s();
        seat.coding_s += estimate.coding_s;
        seat.load.add(Load::of(estimate, machine(), device));
        taken.push_back({task->id, policy_->has_owners() && task->owner != device});
        withdraw(task->id);
        if (!joins) break;
    }
    return taken;
}

void Scheduler::finish(std::size_t device, unsigned seat, std::optional<double> lane_s) {
    const Board::Seat ended = std::exchange(board_.seats[device][seat], {});
    if (ended.tasks > 0) policy_->note_end(board_, device, ended.memory, lane_s);
}

std::size_t Scheduler::set_aside_overrun(std::size_t device, double now_s) {
    std::vector<Board::Seat>& seats = board_.seats[device];
    const auto aside = std::size_t(std::ranges::count_if(seats, &Board::Seat::is_set_aside));
    const std::size_t lanes = machine().devices[device].lanes + aside;
    const std::size_t busy = board_.busy_seats(device);
    const bool is_holding_up = busy > lanes || (busy == lanes && board_.earliest_for(device) != nullptr);
    if (!is_holding_up || lanes == seats.size()) return aside;
    const auto has_overrun = [&](const Board::Seat& seat) {
        return seat.may_be_endless && !seat.is_set_aside &&
               now_s - seat.start_s >
                   std::max(std::ldexp(least_overrun_s, int(aside)), overrun_factor * seat.predicted_s);
    };
    const auto overrun = std::ranges::find_if(seats, has_overrun);
    if (overrun == seats.end()) return aside;
    overrun->is_set_aside = true;
    return aside + 1;
}

void Scheduler::revise(const std::function<void(Task&)>& update, double now_s) {
    if (!policy_->uses_estimates()) return;
    const std::vector<QueuedTask*> tasks = board_.remove_all();
    for (QueuedTask* task : tasks) update(*task);
    mark_bulk(tasks, machine());
    policy_->place(board_, tasks, now_s);
}

std::vector<TaskId> Scheduler::lose(std::size_t device, double now_s) {
    std::vector<QueuedTask*> kept;
    std::vector<TaskId> stranded;
    for (QueuedTask* task : board_.remove_all()) {
        task->estimates[device].reset();
        if (task->runs_somewhere()) {
            kept.push_back(task);
        } else {
            stranded.push_back(task->id);
        }
    }
    for (const TaskId task : stranded) tasks_.erase(task);
    policy_->place(board_, kept, now_s);
    return stranded;
}

}  // namespace pdlb::core
