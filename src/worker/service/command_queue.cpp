#include "worker/service/command_queue.hpp"

#include <algorithm>
#include <cmath>

#include "device/opencl/child_compile.hpp"
#include "schedule/simulate/simulator.hpp"

namespace pdlb::worker::service {
namespace {

/// What a command is taken to need until one of its family has run.
constexpr double unseen_host_s = 0.1;
/// A command that is shorter leaves its core idle for much of its turn, while the next is chosen and started.
constexpr double brief_host_s = 3e-3;
constexpr double least_lane_s = 1e-6;

}  // namespace

std::uint64_t device_key(const DeviceInfo& device) {
    return Hasher().add(device.platform).add(device.name).add(std::uint64_t(device.kind)).digest().low;
}

std::vector<bool> usual_devices(const std::vector<DeviceInfo>& devices, std::vector<bool> allowed) {
    const auto rank = [&](std::size_t index) {
        const DeviceInfo& device = devices[index];
        return !allowed[index]                  ? 0
               : device.kind == DeviceKind::gpu ? UINT32_MAX - (device.shares_host_memory ? 1 : 0)
                                                : device.compute_units;
    };
    unsigned best = 0;
    for (std::size_t index = 0; index < devices.size(); ++index) best = std::max(best, rank(index));
    for (std::size_t index = 0; index < devices.size(); ++index) allowed[index] = allowed[index] && rank(index) == best;
    return allowed;
}

CommandQueue::CommandQueue(const schedule::Machine& machine, std::string policy, std::uint64_t seed, double host_bytes,
                           CommandHistory& history)
    : policy_(std::move(policy)),
      seed_(seed),
      host_bytes_(host_bytes),
      history_(history),
      scheduler_(machine, policy_, seed) {
    for (const DeviceInfo& device : machine.devices) {
        device_keys_.push_back(device_key(device));
        lanes_in_use_.emplace_back(machine.worker_threads(lanes_in_use_.size()));
    }
}

std::vector<bool> CommandQueue::allowed_for(const Request& request) const {
    std::vector<bool> allowed;
    for (const DeviceInfo& device : scheduler_.machine().devices)
        allowed.push_back(request.devices.empty() || std::ranges::count(request.devices, device.id) > 0);
    return allowed;
}

schedule::Task CommandQueue::predict(Ticket ticket, Entry& entry) {
    const schedule::Machine& machine = scheduler_.machine();
    const std::size_t count = machine.devices.size();
    std::vector<bool> allowed = allowed_for(entry.request);
    // Narrows the choice, unless that would leave none.
    const auto prefer = [&](const auto& suits) {
        std::vector<bool> narrowed = allowed;
        for (std::size_t device = 0; device < count; ++device) narrowed[device] = allowed[device] && suits(device);
        if (std::ranges::count(narrowed, true) == 0) return false;
        allowed = std::move(narrowed);
        return true;
    };
    const std::optional<Demand> known = history_.predict(entry.request.key);
    const Demand& demand = entry.demand = known.value_or(Demand{unseen_host_s});
    const auto recorded_on = [&](std::size_t device) {
        return std::ranges::find(demand.devices, device_keys_[device], &decltype(demand.devices)::value_type::first);
    };
    const CommandHistory::Family& family = history_.family_of(entry.request.key);
    prefer([&](std::size_t device) { return machine.devices[device].kind == family.kind; });
    prefer([&](std::size_t device) { return demand.device_bytes <= double(machine.devices[device].memory_bytes); });
    const bool is_predicted = prefer([&](std::size_t device) { return recorded_on(device) != demand.devices.end(); });
    if (!is_predicted && policy_ == "auto") allowed = usual_devices(machine.devices, allowed);

    entry.demand.cores = std::clamp(std::round(demand.cores), 1.0, double(std::max(machine.cores, 1U)));
    if (demand.host_s < brief_host_s && demand.devices.empty()) entry.demand.cores = 0.5;
    if (entry.request.starts_at_once) entry.demand.cores = 0;  // The writer of its pipe may need that core.
    auto memory = std::min(demand.device_bytes, double(machine.memory_bytes.value_or(INT64_MAX)));
    entry.estimates.assign(count, std::nullopt);
    for (std::size_t device = 0; device < count; ++device) {
        if (!allowed[device]) continue;
        Estimate& estimate = entry.estimates[device].emplace(is_predicted ? recorded_on(device)->second : Estimate{});
        if (known && !is_predicted) estimate.basis = Estimate::Basis::history;
        estimate.launch_s += least_lane_s;
        const bool is_cold = std::ranges::count(family.compiled_for, device_keys_[device]) == 0;
        if (is_predicted && is_cold && machine.devices[device].is_pocl_cpu())
            estimate.launch_s += device::usual_pocl_compile_s;
        estimate.coding_s = demand.host_s;  // Like decoding, it keeps a core busy and leaves the device free.
        memory = std::min(memory, double(machine.devices[device].memory_bytes));
    }
    return {ticket, entry.estimates, std::size_t(memory)};
}

void CommandQueue::add(std::vector<std::pair<Ticket, Request>> commands, double now_s) {
    std::vector<schedule::Task> tasks;
    for (auto& [ticket, request] : commands) {
        Entry& entry = commands_[ticket] = {std::move(request)};
        schedule::Task task = predict(ticket, entry);
        if (entry.request.starts_at_once) {
            entry.start = {.device = task.device_of_least([&](std::size_t on) { return task.seconds_on(on); })};
            urgent_.push_back(ticket);
        } else {
            tasks.push_back(std::move(task));
        }
    }
    scheduler_.add(std::move(tasks), now_s);
}

/// GPUs choose first, since the cores that a CPU device would take are those that commands are short of.
std::optional<Ticket> CommandQueue::choose(double now_s) {
    for (std::size_t device = lanes_in_use_.size(); device-- > 0;) {
        std::vector<bool>& lanes = lanes_in_use_[device];
        const auto lane = unsigned(std::find(lanes.begin(), lanes.end(), false) - lanes.begin());
        if (lane == lanes.size()) continue;
        for (const schedule::Assignment& taken : scheduler_.take(device, lane, now_s)) {
            Entry& entry = commands_.at(taken.task);
            entry.start = {.device = device, .lane = lane, .is_stolen = taken.stolen};
            lanes[lane] = entry.has_lane = true;
            return taken.task;
        }
    }
    return std::nullopt;
}

std::vector<Start> CommandQueue::take(double now_s, bool is_short_of_memory) {
    std::vector<Start> starts;
    const auto start = [&](Ticket ticket) {
        Entry& entry = commands_.at(ticket);
        entry.is_running = true;
        ++running_;
        cores_in_use_ += entry.demand.cores;
        host_bytes_in_use_ += entry.demand.host_bytes;
        Start& message = starts.emplace_back(*entry.start);
        message.id = entry.request.id;
        message.ticket = ticket;
        message.predicted = entry.estimates;
    };
    std::ranges::for_each(std::exchange(urgent_, {}), start);
    const double cores = scheduler_.machine().cores;
    while (next_ || (cores_in_use_ < cores && scheduler_.queued() > 0 && (next_ = choose(now_s)))) {
        const Demand& demand = commands_.at(*next_).demand;
        const bool fits = !is_short_of_memory && cores_in_use_ + demand.cores <= cores &&
                          host_bytes_in_use_ + demand.host_bytes <= host_bytes_;
        if (cores_in_use_ > 0 && !fits) break;
        start(*std::exchange(next_, std::nullopt));
    }
    return starts;
}

void CommandQueue::remove(Ticket ticket) {
    const Entry entry = std::move(commands_.extract(ticket).mapped());
    scheduler_.withdraw(ticket);
    std::erase(urgent_, ticket);
    if (next_ == ticket) next_.reset();
    if (entry.has_lane) {
        scheduler_.finish(entry.start->device, entry.start->lane);
        lanes_in_use_[entry.start->device][entry.start->lane] = false;
    }
    if (!entry.is_running) return;
    cores_in_use_ -= entry.demand.cores;
    host_bytes_in_use_ = --running_ > 0 ? host_bytes_in_use_ - entry.demand.host_bytes : 0;
}

void CommandQueue::revise(std::uint64_t family, double now_s) {
    std::vector<schedule::Task> tasks;
    for (auto& [ticket, entry] : commands_) {
        if (entry.request.key.family != family) continue;
        if (scheduler_.withdraw(ticket)) tasks.push_back(predict(ticket, entry));
        if (!entry.start) continue;
        // One that has its device takes what its family now turns out to, and so holds others back.
        Entry again{entry.request};
        predict(ticket, again);
        if (entry.is_running) {
            cores_in_use_ += again.demand.cores - entry.demand.cores;
            host_bytes_in_use_ += again.demand.host_bytes - entry.demand.host_bytes;
        }
        entry.demand = again.demand;
    }
    scheduler_.add(std::move(tasks), now_s);
}

std::size_t CommandQueue::device_of(Ticket ticket) const {
    const Entry& entry = commands_.at(ticket);
    return entry.start ? entry.start->device : scheduler_.owner_of(ticket);
}

Plan CommandQueue::plan(const std::vector<Request>& requests) {
    std::map<RequestId, std::size_t> positions;
    std::vector<schedule::SimulatedJob> jobs;
    for (const Request& request : requests) {
        Entry entry{request};
        schedule::SimulatedJob& job = jobs.emplace_back(schedule::SimulatedJob{predict(0, entry)});
        for (const RequestId earlier : request.after) {
            if (const auto found = positions.find(earlier); found != positions.end())
                job.after.push_back(found->second);
        }
        positions[request.id] = jobs.size() - 1;
    }
    const std::vector<schedule::SimulatedRun> runs = schedule::simulate(scheduler_.machine(), policy_, jobs, seed_);
    Plan plan;
    for (std::size_t position = 0; position < requests.size(); ++position) {
        plan.outcomes.emplace_back(
            requests[position].id,
            schedule::planned_outcome(runs[position], {.predicted = jobs[position].predicted.estimates}));
    }
    return plan;
}

}  // namespace pdlb::worker::service
