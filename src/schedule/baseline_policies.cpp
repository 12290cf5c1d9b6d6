#include "schedule/baseline_policies.hpp"

#include <algorithm>
#include <random>

namespace pdlb::core {
namespace {

/// The devices that `selector` matches and that the task runs on; if there are none, all that it runs on.
std::vector<std::size_t> preferred_devices(const Board& board, const Task& task, std::string_view selector) {
    std::vector<std::size_t> devices;
    for (std::size_t device = 0; device < board.device_count(); ++device) {
        if (task.runs_on(device) && board.machine().devices[device].matches(selector)) devices.push_back(device);
    }
    return devices.empty() && !selector.empty() ? preferred_devices(board, task, "") : devices;
}

class ArrivalPolicy final : public Policy {
public:
    explicit ArrivalPolicy(std::string selector) : selector_(std::move(selector)) {}

    void place(Board& board, std::span<QueuedTask* const> tasks, double) override {
        for (QueuedTask* task : tasks) {
            const std::vector<std::size_t> takers = preferred_devices(board, *task, selector_);
            board.put(*task, takers.front(), [&](std::size_t device) {
                return std::ranges::count(takers, device) > 0 ? std::optional(0.0) : std::nullopt;
            });
        }
    }

    QueuedTask* choose(const Board& board, std::size_t device, double) const override {
        return board.earliest_for(device);
    }

    bool uses_estimates() const override { return false; }
    bool has_owners() const override { return false; }

private:
    std::string selector_;
};

/// Deals each task to one device for good.
class DealingPolicy : public Policy {
public:
    QueuedTask* choose(const Board& board, std::size_t device, double) const final {
        return board.first(device, device);
    }
    bool uses_estimates() const final { return false; }

protected:
    void deal(Board& board, QueuedTask& task, std::string_view selector, double rank) {
        const std::vector<std::size_t> devices = preferred_devices(board, task, selector);
        const std::size_t owner = devices[dealt_++ % devices.size()];
        board.put(task, owner,
                  [&](std::size_t device) { return device == owner ? std::optional(rank) : std::nullopt; });
    }

    std::size_t dealt_ = 0;
};

class AlternatePolicy final : public DealingPolicy {
public:
    explicit AlternatePolicy(std::uint64_t seed) : random_(seed) {}

    void place(Board& board, std::span<QueuedTask* const> tasks, double) override {
        std::vector<QueuedTask*> shuffled(tasks.begin(), tasks.end());
        std::ranges::shuffle(shuffled, random_);
        for (QueuedTask* task : shuffled) deal(board, *task, "", double(dealt_));
    }

private:
    std::mt19937_64 random_;
};

class InputSizePolicy final : public DealingPolicy {
public:
    void place(Board& board, std::span<QueuedTask* const> tasks, double) override {
        std::vector<QueuedTask*> by_size(tasks.begin(), tasks.end());
        std::ranges::stable_sort(by_size, {}, &QueuedTask::memory);
        for (std::size_t position = 0; position < by_size.size(); ++position) {
            deal(board, *by_size[position], position < by_size.size() / 2 ? "cpu" : "gpu", 0);
        }
    }
};

}  // namespace

std::unique_ptr<Policy> make_arrival_policy(std::string selector) {
    return std::make_unique<ArrivalPolicy>(std::move(selector));
}

std::unique_ptr<Policy> make_alternate_policy(std::uint64_t seed) {
    return std::make_unique<AlternatePolicy>(seed);
}

std::unique_ptr<Policy> make_input_size_policy() {
    return std::make_unique<InputSizePolicy>();
}

}  // namespace pdlb::core
