#include <algorithm>
#include <cmath>
#include <utility>

#include "schedule/policy.hpp"

namespace pdlb::schedule {
namespace {

/// Hadoop's block, which the method fills with whole images.
constexpr std::size_t split_bytes = 64'000'000;
constexpr double shortest_sample_s = 1e-9;

/// Times one task on each device, then assigns the rest in the integer ratio of those times.
class RatioPolicy final : public Policy {
public:
    explicit RatioPolicy(std::size_t devices) : shares_(devices) {}

    void place(RunQueues& queues, std::span<QueuedTask* const> tasks, double) override {
        for (QueuedTask* task : tasks) {
            for (std::size_t device = 0; device < shares_.size(); ++device) {
                if (task->runs_on(device) && !shares_[device].pace) is_sampling_ = true;
            }
            if (is_sampling_) {
                queues.put(*task, task->device_of_least([](std::size_t) { return 0; }),
                           [](std::size_t) { return 0.0; });
            } else {
                assign(queues, *task);
            }
        }
    }

    QueuedTask* choose(const RunQueues& queues, std::size_t device, double) const override {
        const bool waits =
            is_sampling_ && (shares_[device].pace ? awaits_a_sample(queues) : queues.busy_workers(device) > 0);
        return waits ? nullptr : queues.earliest_for(device);
    }

    void note_end(RunQueues& queues, std::size_t device, std::size_t memory, std::optional<double> seconds) override {
        std::optional<double>& pace = shares_[device].pace;
        if (!pace && seconds) pace = std::max(*seconds, shortest_sample_s) / double(std::max<std::size_t>(memory, 1));
        if (!is_sampling_ || awaits_a_sample(queues)) return;
        is_sampling_ = false;
        for (QueuedTask* task : queues.remove_all()) assign(queues, *task);
    }

    bool uses_estimates() const override { return false; }
    bool has_owners() const override { return false; }

private:
    struct Share {
        std::optional<double> pace;  // Its sample's seconds for each byte, since samples may differ in size.
        double in_split = 0;         // Tasks assigned to it.
        double in_all = 0;
    };

    bool awaits_a_sample(const RunQueues& queues) const {
        for (std::size_t device = 0; device < shares_.size(); ++device) {
            if (!shares_[device].pace && (queues.busy_workers(device) > 0 || queues.earliest_for(device) != nullptr))
                return true;
        }
        return false;
    }

    /// Giving each task to the device that is furthest behind its share rounds the shares to the nearest whole task.
    void assign(RunQueues& queues, QueuedTask& task) {
        if (task.memory > split_bytes - std::min(in_split_bytes_, split_bytes)) {
            in_split_bytes_ = 0;
            for (Share& share : shares_) share.in_split = 0;
        }
        in_split_bytes_ += task.memory;
        const double slowest = std::ranges::max(shares_, {}, &Share::pace).pace.value();
        const std::size_t owner = task.device_of_least([&](std::size_t device) {
            const Share& share = shares_[device];
            return std::pair((share.in_split + 0.5) / std::round(slowest / share.pace.value()), share.in_all);
        });
        ++shares_[owner].in_split;
        ++shares_[owner].in_all;
        queues.put(task, owner,
                   [&](std::size_t device) { return device == owner ? std::optional(0.0) : std::nullopt; });
    }

    std::vector<Share> shares_;
    std::size_t in_split_bytes_ = 0;
    bool is_sampling_ = false;  // Tasks that come meanwhile are unassigned, and any device may take one as its sample.
};

}  // namespace

std::unique_ptr<Policy> make_ratio_policy(const Machine& machine) {
    return std::make_unique<RatioPolicy>(machine.devices.size());
}

}  // namespace pdlb::schedule
