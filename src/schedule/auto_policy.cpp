#include "schedule/auto_policy.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>

#include "schedule/outlook.hpp"

namespace pdlb::core {
namespace {

/// How far a free lane looks into a deque for a task that suits it.
constexpr std::size_t candidates = 16;
/// A task goes first once this many times the queue's length have arrived after it, so that none waits for ever.
constexpr std::size_t patience = 4;
constexpr std::size_t least_patience_tasks = 1024;
constexpr double instant_s = 1e-9;
/// A task is mostly coding if all of it takes less than this many times as long.
constexpr double mostly_coding = 1.5;

/// What the task takes of `device`, for each second that it takes of `other`.
double relative_cost(const Outlook& outlook, const Task& task, std::size_t device, std::size_t other) {
    return (outlook.load_of(task, device).peak() + instant_s) / (outlook.load_of(task, other).peak() + instant_s);
}

struct Placement {
    QueuedTask* task = nullptr;
    std::size_t device = 0;
    double order = 0;
};

void sort_by_order(std::vector<Placement>& plan) {
    std::ranges::stable_sort(plan, {}, &Placement::order);
}

Placement where_it_costs_least(Outlook& outlook, QueuedTask& task, double order) {
    const std::size_t device = task.device_of_least([&](std::size_t on) { return outlook.load_of(task, on).peak(); });
    outlook.add(task, device);
    return {&task, device, order};
}

/// Starts with each task where it costs least, then does the stealing in advance: each device in turn takes, from
/// those that it loses least on, every task whose move shortens the run.
std::vector<Placement> assign(Outlook& outlook, std::span<QueuedTask* const> tasks, std::size_t devices) {
    std::vector<Placement> plan;
    for (QueuedTask* task : tasks) {
        Placement& entry = plan.emplace_back(where_it_costs_least(outlook, *task, 0));
        entry.order = -task->seconds_on(entry.device);
    }
    sort_by_order(plan);  // Among equals, the longest moves first.
    for (std::size_t turn = 0; devices > 1 && turn < 2 * devices; ++turn) {
        const std::size_t taker = devices - 1 - turn % devices;
        for (Placement& entry : plan) {
            entry.order = entry.task->runs_on(taker) ? relative_cost(outlook, *entry.task, taker, entry.device) : 0;
        }
        sort_by_order(plan);
        for (Placement& entry : plan) {
            const Task& task = *entry.task;
            if (entry.device == taker || !task.runs_on(taker) || outlook.gain_s(task, entry.device, taker) <= 0)
                continue;
            outlook.add(task, entry.device, -1);
            outlook.add(task, taker);
            entry.device = taker;
        }
    }
    return plan;
}

/// How many times more the task would take of the next best device than it takes of its own.
double advantage_of(const Outlook& outlook, const Placement& entry) {
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t other = 0; other < entry.task->estimates.size(); ++other) {
        if (other == entry.device || !entry.task->runs_on(other)) continue;
        least = std::min(least, relative_cost(outlook, *entry.task, other, entry.device));
    }
    return least;
}

/// Gives each task its place in its deque, from 0 to 1.
///
/// A device of one lane starts with the tasks that suit it best, so that those in doubt are decided last, when most is
/// known. One of many lanes starts with the longest, which would otherwise end the run alone; and its tasks that mostly
/// compute advance side by side with those that mostly move data, to keep both resources busy.
void order_deques(const Outlook& outlook, std::vector<Placement>& plan, const Machine& machine) {
    for (Placement& entry : plan) entry.order = -entry.task->seconds_on(entry.device);
    sort_by_order(plan);
    for (Placement& entry : plan) {
        if (machine.devices[entry.device].lanes == 1) entry.order = -advantage_of(outlook, entry);
    }
    sort_by_order(plan);

    std::vector<std::array<double, 2>> totals(machine.devices.size());
    const auto total_for = [&](const Placement& entry) -> double& {
        const Load load = outlook.load_of(*entry.task, entry.device);
        const bool computes = machine.devices[entry.device].lanes > 1 && load.compute > std::max(load.link, load.host);
        return totals[entry.device][computes ? 1 : 0];
    };
    for (Placement& entry : plan) {
        entry.order = total_for(entry);
        total_for(entry) += outlook.load_of(*entry.task, entry.device).peak() + instant_s;
    }
    for (Placement& entry : plan) entry.order /= total_for(entry);
}

/// Tasks that all find a free lane at once cannot end the run late. Those with least data go first, so that the device
/// computes while the others' data travels.
void order_single_waves(const Board& board, std::vector<Placement>& plan) {
    for (std::size_t device = 0; device < board.device_count(); ++device) {
        const auto tasks = std::size_t(std::ranges::count(plan, device, &Placement::device)) +
                           board.view(device, device).size() + board.busy_seats(device);
        if (tasks > board.machine().devices[device].lanes) continue;
        for (Placement& entry : plan) {
            if (entry.device != device) continue;
            const double host_s = entry.task->estimates[device]->host_s;
            entry.order = host_s / (1 + host_s);
        }
    }
}

/// A device that would add little to a flood of tiny tasks only slows the threads that feed their owner. So it leaves
/// them, unless the owner is held up.
bool is_left_to_flow(const Board& board, const Outlook& outlook, const QueuedTask& task, std::size_t thief,
                     double now_s) {
    constexpr double most_relative_cost = 8;
    constexpr double longest_batch_s = 5e-3;
    const std::size_t owner = task.owner.value();
    const auto is_slow = [&](const Board::Seat& seat) {
        return seat.tasks > 0 && now_s - seat.start_s > longest_batch_s;
    };
    return task.in_bulk && board.first(owner, owner)->in_bulk && board.open_at_s[owner] == 0 &&
           std::ranges::none_of(board.seats[owner], is_slow) &&
           relative_cost(outlook, task, thief, owner) > most_relative_cost;
}

class AutoPolicy final : public Policy {
public:
    /// Planning costs time for every queued task, so it is done only when as many have come as were there before.
    /// Until then the new ones are shared out among themselves, and go behind the others. Tasks in bulk go last.
    void place(Board& board, std::span<QueuedTask* const> tasks, double now_s) override {
        if (tasks.empty()) return;
        std::vector<QueuedTask*> all(tasks.begin(), tasks.end());
        const auto to_plan = std::size_t(std::ranges::count(tasks, false, &QueuedTask::in_bulk));
        unplanned_ += to_plan;
        if (board.queued() == 0 || (to_plan > 0 && 2 * unplanned_ >= board.queued() + tasks.size())) {
            const std::vector<QueuedTask*> earlier = board.remove_all();
            all.insert(all.begin(), earlier.begin(), earlier.end());
            unplanned_ = 0;
        }
        Outlook outlook(board, now_s);
        const std::size_t longest_wait = patience * std::max(all.size(), least_patience_tasks);
        std::vector<Placement> bulk;
        for (QueuedTask* task : all) {
            if (task->in_bulk) bulk.push_back(where_it_costs_least(outlook, *task, 1));
        }
        std::erase_if(all, std::mem_fn(&QueuedTask::in_bulk));
        std::vector<Placement> plan = assign(outlook, all, board.device_count());
        order_deques(outlook, plan, board.machine());
        order_single_waves(board, plan);
        plan.insert(plan.end(), bulk.begin(), bulk.end());

        for (const Placement& entry : plan) {
            const bool overdue = tasks.back()->arrival > entry.task->arrival + longest_wait;
            board.put(*entry.task, entry.device, [&](std::size_t device) {
                if (device != entry.device) return relative_cost(outlook, *entry.task, device, entry.device);
                return overdue ? -1 : double(unplanned_) + entry.order;
            });
        }
    }

    QueuedTask* choose(const Board& board, std::size_t device, double now_s) const override {
        // A batch asks for hundreds of tasks, so the plain case must be quick.
        QueuedTask* const top = board.first(device, device);
        const auto seconds = [&](std::size_t on) { return top->seconds_on(on); };
        if (board.device_count() == 1 || (top != nullptr && top->device_of_least(seconds) == device)) return top;
        const Outlook outlook(board, now_s);
        QueuedTask* chosen = first_where(board.view(device, device), [&](const Task& task) {
            return !ends_sooner_elsewhere(outlook, task, device);
        });
        if (chosen != nullptr) return chosen;

        double latest_s = 0;
        for (std::size_t victim = 0; victim < board.device_count(); ++victim) {
            if (victim == device) continue;
            QueuedTask* task = worth_stealing(board, outlook, victim, device, now_s);
            if (task == nullptr || outlook.finish_with_s(*task, victim) < latest_s) continue;
            latest_s = outlook.finish_with_s(*task, victim);
            chosen = task;
        }
        return chosen != nullptr ? chosen : for_an_idle_core(board, device);
    }

private:
    /// An owner that takes nothing has left its top task for another device. That one must find it, or all would wait.
    static QueuedTask* worth_stealing(const Board& board, const Outlook& outlook, std::size_t victim, std::size_t thief,
                                      double now_s) {
        QueuedTask* const task = first_where(board.view(victim, thief), [&](const QueuedTask& candidate) {
            return is_left_for(outlook, candidate, victim, thief) ||
                   (!is_left_to_flow(board, outlook, candidate, thief, now_s) &&
                    outlook.gain_s(candidate, victim, thief) > 0);
        });
        if (task != nullptr) return task;
        QueuedTask* const top = board.first(victim, victim);
        return top != nullptr && is_left_for(outlook, *top, victim, thief) ? top : nullptr;
    }

    /// A task that is mostly decoding and encoding need not wait for its own device, which may still be opening.
    static QueuedTask* for_an_idle_core(const Board& board, std::size_t device) {
        std::size_t busy_cores = 0;
        for (std::size_t any = 0; any < board.device_count(); ++any) busy_cores += board.busy_seats(any);
        for (std::size_t victim = 0; victim < board.device_count() && busy_cores < board.machine().cores; ++victim) {
            QueuedTask* task = board.first(victim, device);
            if (task == nullptr) continue;
            const double coding_s = task->estimates[device]->coding_s;
            if (Outlook::cautious_seconds(*task, device, victim) < mostly_coding * coding_s) return task;
        }
        return nullptr;
    }

    template <class Suits>
    static QueuedTask* first_where(const std::set<Board::Slot>& slots, const Suits& suits) {
        auto slot = slots.begin();
        for (std::size_t seen = 0; seen < candidates && slot != slots.end(); ++seen, ++slot) {
            if (suits(*slot->task)) return slot->task;
        }
        return nullptr;
    }

    /// Whether `other` would be through with all its work, and this task too, before `owner` with this task alone.
    static bool is_left_for(const Outlook& outlook, const Task& task, std::size_t owner, std::size_t other) {
        return task.runs_on(other) && task.seconds_on(other) < task.seconds_on(owner) &&
               outlook.finish_if_moved_s(task, owner, other) < Outlook::cautious_seconds(task, owner, other);
    }

    static bool ends_sooner_elsewhere(const Outlook& outlook, const Task& task, std::size_t owner) {
        for (std::size_t other = 0; other < task.estimates.size(); ++other) {
            if (is_left_for(outlook, task, owner, other)) return true;
        }
        return false;
    }

    std::size_t unplanned_ = 0;
};

}  // namespace

std::unique_ptr<Policy> make_auto_policy() {
    return std::make_unique<AutoPolicy>();
}

}  // namespace pdlb::core
