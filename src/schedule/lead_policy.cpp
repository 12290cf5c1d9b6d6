#include "schedule/lead_policy.hpp"

#include <limits>
#include <tuple>

namespace pdlb::core {
namespace {

class LeadPolicy final : public Policy {
public:
    explicit LeadPolicy(bool steals) : steals_(steals) {}

    void place(Board& board, std::span<QueuedTask* const> tasks, double) override {
        for (QueuedTask* task : tasks) {
            const std::size_t owner = fastest_device(board, *task);
            double lead = std::numeric_limits<double>::infinity();
            for (std::size_t device = 0; device < board.device_count(); ++device) {
                if (device == owner || !task->runs_on(device)) continue;
                lead = std::min(lead, task->seconds_on(device) - task->seconds_on(owner));
            }
            board.put(*task, owner, [&](std::size_t device) -> std::optional<double> {
                if (device == owner) return -lead;
                return steals_ ? std::optional(lead) : std::nullopt;
            });
        }
    }

    QueuedTask* choose(const Board& board, std::size_t device, double) const override {
        if (QueuedTask* top = board.first(device, device)) return top;
        QueuedTask* chosen = nullptr;
        for (std::size_t victim = 0; victim < board.device_count(); ++victim) {
            QueuedTask* bottom = board.first(victim, device);
            if (bottom == nullptr) continue;
            if (chosen == nullptr || board.queued_load(victim).lanes > board.queued_load(*chosen->owner).lanes) {
                chosen = bottom;
            }
        }
        return chosen;
    }

private:
    /// A tie goes to a CPU, as D_time = 0 does, and among devices of one kind to the one with least to do.
    static std::size_t fastest_device(const Board& board, const Task& task) {
        return task.device_of_least([&](std::size_t device) {
            return std::tuple(task.seconds_on(device), board.machine().devices[device].kind,
                              board.queued_load(device).lanes);
        });
    }

    bool steals_;
};

}  // namespace

std::unique_ptr<Policy> make_lead_policy(bool steals) {
    return std::make_unique<LeadPolicy>(steals);
}

}  // namespace pdlb::core
