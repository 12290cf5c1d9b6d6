// The published policy and its baselines. Under each, a task that its device cannot take goes to one that can.

#include <algorithm>
#include <limits>
#include <random>
#include <tuple>

#include "schedule/policy.hpp"

namespace pdlb::schedule {
namespace {

/// A task goes to its fastest device, and D_time is its lead over the second fastest: the task that gains most is on
/// top, and the one that loses least by moving is at the bottom. A device whose deque is empty steals, if `steals`,
/// from the bottom of the fullest other.
class LeadPolicy final : public Policy {
public:
    explicit LeadPolicy(bool steals) : steals_(steals) {}

    void place(RunQueues& queues, std::span<QueuedTask* const> tasks, double) override {
        for (QueuedTask* task : tasks) {
            const std::size_t owner = fastest_device(queues, *task);
            double lead = std::numeric_limits<double>::infinity();
            for (std::size_t device = 0; device < queues.device_count(); ++device) {
                if (device == owner || !task->runs_on(device)) continue;
                lead = std::min(lead, task->seconds_on(device) - task->seconds_on(owner));
            }
            queues.put(*task, owner, [&](std::size_t device) -> std::optional<double> {
                if (device == owner) return -lead;
                return steals_ ? std::optional(lead) : std::nullopt;
            });
        }
    }

    QueuedTask* choose(const RunQueues& queues, std::size_t device, double) const override {
        if (QueuedTask* top = queues.first(device, device)) return top;
        QueuedTask* chosen = nullptr;
        for (std::size_t victim = 0; victim < queues.device_count(); ++victim) {
            QueuedTask* bottom = queues.first(victim, device);
            if (bottom == nullptr) continue;
            if (chosen == nullptr || queues.queued_load(victim).lanes > queues.queued_load(*chosen->owner).lanes) {
                chosen = bottom;
            }
        }
        return chosen;
    }

private:
    /// A tie goes to a CPU, as D_time = 0 does, and among devices of one kind to the one with least to do.
    static std::size_t fastest_device(const RunQueues& queues, const Task& task) {
        return task.device_of_least([&](std::size_t device) {
            return std::tuple(task.seconds_on(device), queues.machine().devices[device].kind,
                              queues.queued_load(device).lanes);
        });
    }

    bool steals_;
};

/// The devices that `selector` matches and that the task runs on; if there are none, all that it runs on.
std::vector<std::size_t> preferred_devices(const RunQueues& queues, const Task& task, std::string_view selector) {
    std::vector<std::size_t> devices;
    for (std::size_t device = 0; device < queues.device_count(); ++device) {
        if (task.runs_on(device) && queues.machine().devices[device].matches(selector)) devices.push_back(device);
    }
    return devices.empty() && !selector.empty() ? preferred_devices(queues, task, "") : devices;
}

/// Order of arrival, to the first free device that `selector` matches.
class ArrivalPolicy final : public Policy {
public:
    explicit ArrivalPolicy(std::string selector) : selector_(std::move(selector)) {}

    void place(RunQueues& queues, std::span<QueuedTask* const> tasks, double) override {
        for (QueuedTask* task : tasks) {
            const std::vector<std::size_t> takers = preferred_devices(queues, *task, selector_);
            queues.put(*task, takers.front(), [&](std::size_t device) {
                return std::ranges::count(takers, device) > 0 ? std::optional(0.0) : std::nullopt;
            });
        }
    }

    QueuedTask* choose(const RunQueues& queues, std::size_t device, double) const override {
        return queues.earliest_for(device);
    }

    bool uses_estimates() const override { return false; }
    bool has_owners() const override { return false; }

private:
    std::string selector_;
};

/// Assigns each task to one device, with no stealing.
class StaticPolicy : public Policy {
public:
    QueuedTask* choose(const RunQueues& queues, std::size_t device, double) const final {
        return queues.first(device, device);
    }
    bool uses_estimates() const final { return false; }

protected:
    void assign(RunQueues& queues, QueuedTask& task, std::string_view selector, double rank) {
        const std::vector<std::size_t> devices = preferred_devices(queues, task, selector);
        const std::size_t owner = devices[assigned_++ % devices.size()];
        queues.put(task, owner,
                   [&](std::size_t device) { return device == owner ? std::optional(rank) : std::nullopt; });
    }

    std::size_t assigned_ = 0;
};

/// Shuffled, then assigned round-robin.
class AlternatePolicy final : public StaticPolicy {
public:
    explicit AlternatePolicy(std::uint64_t seed) : random_(seed) {}

    void place(RunQueues& queues, std::span<QueuedTask* const> tasks, double) override {
        std::vector<QueuedTask*> shuffled(tasks.begin(), tasks.end());
        std::ranges::shuffle(shuffled, random_);
        for (QueuedTask* task : shuffled) assign(queues, *task, "", double(assigned_));
    }

private:
    std::mt19937_64 random_;
};

/// Of the tasks added together, the half with more data goes to the GPUs and the rest to the CPUs.
class InputSizePolicy final : public StaticPolicy {
public:
    void place(RunQueues& queues, std::span<QueuedTask* const> tasks, double) override {
        std::vector<QueuedTask*> by_size(tasks.begin(), tasks.end());
        std::ranges::stable_sort(by_size, {}, &QueuedTask::memory);
        for (std::size_t position = 0; position < by_size.size(); ++position) {
            assign(queues, *by_size[position], position < by_size.size() / 2 ? "cpu" : "gpu", 0);
        }
    }
};

}  // namespace

std::unique_ptr<Policy> make_lead_policy(bool steals) {
    return std::make_unique<LeadPolicy>(steals);
}

std::unique_ptr<Policy> make_arrival_policy(std::string selector) {
    return std::make_unique<ArrivalPolicy>(std::move(selector));
}

std::unique_ptr<Policy> make_alternate_policy(std::uint64_t seed) {
    return std::make_unique<AlternatePolicy>(seed);
}

std::unique_ptr<Policy> make_input_size_policy() {
    return std::make_unique<InputSizePolicy>();
}

}  // namespace pdlb::schedule
