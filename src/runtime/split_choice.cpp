#include "runtime/split_choice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/admission.hpp"
#include "schedule/simulate/simulator.hpp"
#include "support/text.hpp"

namespace pdlb::runtime {
namespace {

// Many more parts than devices, so that the scheduler finds the shares as it learns the parts' real times.
constexpr double most_parts_for_speed = 32;
constexpr double shortest_part_s = 2e-3;
constexpr double least_items_in_part = 8192;
/// A split must be predicted to save this fraction of the time, since predictions err.
constexpr double least_gain = 0.2;
/// If other jobs have more than this many times its work, they keep the devices busy without a split.
constexpr double max_other_work_ratio = 4;

bool has_room(const schedule::Machine& machine, std::size_t device, std::pair<std::size_t, std::size_t> bytes) {
    return why_no_room(machine, machine.devices[device], bytes.first, bytes.second).empty();
}

/// Enough that two parts fit each device at once, if the job can be cut so fine.
std::size_t parts_for_memory(const LocalJob& job, const schedule::Machine& machine) {
    const kernel::Partition& partition = *job.work->partition;
    std::size_t count = 1;
    for (std::size_t device = 0; device < machine.devices.size(); ++device) {
        while (job.outcome.predicted[device] && count < partition.most_parts()) {
            const auto [all, largest] = partition.bytes_of_part(count);
            const std::size_t least = partition.bytes_of_part(partition.most_parts()).first;
            if (has_room(machine, device, {all + (all - least), largest})) break;
            count = std::min(2 * count, partition.most_parts());
        }
    }
    return count;
}

/// Whether staging the job's data for any other device would cost the cores more than its kernels do on `device`, a
/// CPU. Then no split pays, whatever a simulation says, which takes each part's staging for one thread's work.
bool is_cheaper_in_place(const schedule::Machine& machine, std::span<const std::optional<Estimate>> estimates,
                         std::size_t device) {
    if (machine.devices[device].kind != DeviceKind::cpu) return false;
    const Estimate& here = estimates[device].value();
    for (std::size_t other = 0; other < estimates.size(); ++other) {
        const std::optional<Estimate>& there = estimates[other];
        if (other == device || !there) continue;
        const double staging_s = there->host_s - there->link_s - here.host_s;
        // Parts stage side by side, so no more than the link's time is sure to be lost.
        if (std::min(staging_s, there->link_s) <= here.kernel_s) return false;
    }
    return true;
}

}  // namespace

std::string why_no_room(const schedule::Machine& machine, const DeviceInfo& device, std::size_t bytes,
                        std::size_t largest_bytes) {
    if (largest_bytes > device.max_buffer_bytes) {
        return fmt::format("a buffer has {}, and the largest that the device allows is {}", format_bytes(largest_bytes),
                           format_bytes(device.max_buffer_bytes));
    }
    if (bytes > device.memory_bytes) {
        return fmt::format("the buffers take {}, and the device has room for {}", format_bytes(bytes),
                           format_bytes(device.memory_bytes));
    }
    if (machine.memory_bytes && bytes > *machine.memory_bytes) {
        return fmt::format("the buffers take {}, and the memory limit is {}: raise the limit", format_bytes(bytes),
                           format_bytes(*machine.memory_bytes));
    }
    return "";
}

bool gains_by_parts(const schedule::Machine& machine, std::span<const std::optional<Estimate>> whole,
                    std::size_t device, const schedule::Task& part, std::size_t count) {
    if (is_cheaper_in_place(machine, whole, device)) return false;
    const auto runs = schedule::simulate(machine, "auto", std::vector(count, schedule::SimulatedJob{part}));
    const double in_parts_s = std::ranges::max(runs, {}, &schedule::SimulatedRun::end_s).end_s;
    return in_parts_s < (1 - least_gain) * whole[device].value().lane_s();
}

std::size_t choose_parts(LocalJob& job, const schedule::Machine& machine, const std::string& policy, double pool_s) {
    Work& work = *job.work;
    std::vector<std::string> refusals = work.refusals;
    double whole_s = HUGE_VAL;
    std::size_t best = 0;
    for (std::size_t device = 0; device < machine.devices.size(); ++device) {
        const std::optional<Estimate>& estimate = job.outcome.predicted[device];
        if (!estimate) continue;
        refusals[device] =
            why_no_room(machine, machine.devices[device], work.profile->memory, work.profile->largest_buffer);
        if (!refusals[device].empty() || estimate->lane_s() >= whole_s) continue;
        whole_s = estimate->lane_s();
        best = device;
    }

    std::size_t count = parts_for_memory(job, machine);
    const bool may_gain = policy == "auto" && pool_s <= (1 + max_other_work_ratio) * job.outcome.pooled_s();
    if (may_gain) {
        const double useful = std::min({most_parts_for_speed, job.outcome.pooled_s() / shortest_part_s,
                                        work.partition->work_items() / least_items_in_part});
        count = std::max(count, std::min(std::size_t(useful), work.partition->most_parts()));
    }
    const std::size_t forced = std::min(2 * work.job().split->forced_devices.size(), work.partition->most_parts());
    if (whole_s == HUGE_VAL || forced > 1) return std::max(count, forced);
    if (may_gain && count > 1 &&
        gains_by_parts(machine, job.outcome.predicted, best, task_of_part(job, machine, count), count)) {
        return count;
    }
    work.refusals = std::move(refusals);
    work.partition = nullptr;
    return 1;
}

schedule::Task task_of_part(const LocalJob& job, const schedule::Machine& machine, std::size_t count) {
    schedule::Task task = task_for(job, machine);
    const auto bytes = job.work->partition->bytes_of_part(count);
    task.memory = bytes.first;
    task.batchable = false;
    for (std::size_t device = 0; device < machine.devices.size(); ++device) {
        std::optional<Estimate>& estimate = task.estimates[device];
        if (!has_room(machine, device, bytes)) estimate.reset();
        if (!estimate) continue;
        estimate->coding_s = 0;  // The whole job pays that, however it runs.
        estimate->host_s /= double(count);
        estimate->link_s /= double(count);
        // A launch that leaves a GPU partly idle takes no less time for being smaller.
        const bool is_filled = machine.devices[device].kind == DeviceKind::cpu || estimate->share > 0.9;
        (is_filled ? estimate->kernel_s : estimate->share) /= double(count);
    }
    return task;
}

void sum_up_parts(Outcome& outcome) {
    if (outcome.parts.empty()) return;
    std::ranges::sort(outcome.parts, {}, &PartRun::first);
    std::map<std::size_t, std::size_t> indices;
    for (const PartRun& part : outcome.parts) indices[part.device] += part.count;
    const PartRun main = std::ranges::max(outcome.parts, {}, [&](const PartRun& part) { return indices[part.device]; });
    outcome.device = main.device;
    outcome.lane = main.lane;
    outcome.start_s = std::ranges::min(outcome.parts, {}, &PartRun::start_s).start_s;
    outcome.end_s = std::ranges::max(outcome.parts, {}, &PartRun::end_s).end_s;
}

}  // namespace pdlb::runtime
