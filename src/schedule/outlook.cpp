#include "schedule/outlook.hpp"

#include <algorithm>

namespace pdlb::core {
namespace {

double margin_for(Estimate::Basis basis) {
    switch (basis) {
        case Estimate::Basis::coarse:
            return 3;
        case Estimate::Basis::model:
            return 2;
        case Estimate::Basis::calibrated:
            return 1.6;
        case Estimate::Basis::history:
            break;
    }
    return 1;
}

}  // namespace

Outlook::Outlook(const Board& board, double now_s) : machine_(board.machine()), load_(board.device_count()) {
    for (std::size_t device = 0; device < board.device_count(); ++device) {
        load_.add(device, board.queued_load(device));
        load_.add(device, {.lanes = std::max(0.0, board.open_at_s[device] - now_s)});
        for (const Board::Seat& seat : board.seats[device]) {
            if (seat.tasks == 0 || seat.predicted_s <= 0) continue;
            const double left = 1 - (now_s - seat.start_s) / seat.predicted_s;
            if (left > 0) {
                load_.add(device, seat.load, left);
            } else {  // The longer it is overdue, the longer it will probably still keep its lane.
                load_.add(device, {.lanes = seat.load.lanes}, -left);
            }
        }
    }
}

double Outlook::cautious_seconds(const Task& task, std::size_t device, std::size_t other) {
    const double seconds = task.seconds_on(device);
    const double loss = std::max(0.0, seconds - task.seconds_on(other));
    return seconds + loss * (margin_for(task.estimates[device]->basis) - 1);
}

double Outlook::finish_with_s(const Task& task, std::size_t device) const {
    return std::max(load_.finish_s(device), task.seconds_on(device));
}

double Outlook::finish_if_moved_s(const Task& task, std::size_t from, std::size_t to) const {
    return std::max(load_.finish_s(to, load_of(task, to), leaving(task, from)), cautious_seconds(task, to, from));
}

double Outlook::gain_s(const Task& task, std::size_t from, std::size_t to) const {
    const double left_s = load_.finish_s(from, leaving(task, from), load_of(task, to));
    // A CPU device can end sooner by running a task than by waiting for the cores that stage it.
    const double own_s = machine_.devices[to].kind == DeviceKind::cpu ? load_.finish_s(to) : 0;
    return std::max(finish_with_s(task, from), own_s) - std::max(left_s, finish_if_moved_s(task, from, to));
}

}  // namespace pdlb::core
