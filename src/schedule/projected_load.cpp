#include "schedule/projected_load.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::schedule {

ProjectedLoad::ProjectedLoad(const RunQueues& queues, double now_s)
    : machine_(queues.machine()), load_(queues.device_count()) {
    for (std::size_t device = 0; device < queues.device_count(); ++device) {
        load_.add(device, queues.queued_load(device));
        // The longer an opening is overdue, the longer it will probably still take.
        if (const double open_at_s = queues.open_at_s[device]; open_at_s != 0)
            load_.delay(device, std::abs(open_at_s - now_s));
        for (const RunQueues::Worker& worker : queues.workers[device]) {
            if (worker.tasks == 0 || worker.predicted_s <= 0) continue;
            const double left = 1 - (now_s - worker.start_s) / worker.predicted_s;
            if (left > 0) {
                load_.add(device, worker.load, left);
            } else {  // The longer it is overdue, the longer it will probably still keep its lane.
                load_.add(device, {.lanes = worker.load.lanes}, -left);
            }
        }
    }
}

double ProjectedLoad::cautious_seconds(const Task& task, std::size_t device, std::size_t other) {
    const double seconds = task.seconds_on(device);
    if (task.estimates[device]->basis == Estimate::Basis::history) return seconds;
    return seconds + std::max(0.0, seconds - task.seconds_on(other));
}

double ProjectedLoad::finish_with_s(const Task& task, std::size_t device) const {
    return std::max(load_.finish_s(device), task.seconds_on(device));
}

double ProjectedLoad::finish_if_moved_s(const Task& task, std::size_t from, std::size_t to) const {
    return std::max(load_.finish_s(to, of(task, to), leaving(task, from)), cautious_seconds(task, to, from));
}

double ProjectedLoad::gain_s(const Task& task, std::size_t from, std::size_t to) const {
    const double left_s = load_.finish_s(from, leaving(task, from), of(task, to));
    return finish_with_s(task, from) - std::max(left_s, finish_if_moved_s(task, from, to));
}

}  // namespace pdlb::schedule
