#include "pool/dispatcher.hpp"

#include <algorithm>
#include <chrono>

#include "base/clock.hpp"
#include "pool/intake.hpp"
#include "predict/costs.hpp"

namespace pdlb::core {
namespace {

using Stage = Ticket::Stage;

/// Planning anew may take one part in this many of the time.
constexpr double revision_spacing = 30;
constexpr std::chrono::milliseconds first_second_look{1};
constexpr std::chrono::milliseconds last_second_look{100};
constexpr std::chrono::milliseconds between_overrun_checks{500};

void end_as(const std::shared_ptr<Ticket>& ticket, Status status, std::string error, Tickets& ending) {
    ticket->stage = Stage::ending;
    ticket->outcome.status = status;
    ticket->outcome.error = std::move(error);
    ending.push_back(ticket);
}

bool waits_for_turn(const Ticket& ticket) {
    return ticket.stage == Stage::waiting || ticket.stage == Stage::queued;
}

/// None unless all are done. A first launch may hold a compile, which the device's own clock leaves out.
std::optional<double> lane_seconds_of(const Tickets& ended) {
    double seconds = 0;
    for (const auto& ticket : ended) {
        if (ticket->outcome.status != Status::done) return std::nullopt;
        const Timing& timing = ticket->outcome.timing;
        const ByPhase<double> phases = phase_seconds(timing);
        seconds += phases[Phase::data] + (timing.first_launch ? phases[Phase::kernels] : timing.steps_s);
    }
    return seconds;
}

}  // namespace

Dispatcher::Dispatcher(Machine machine, const ExecutorOptions& options, Estimator estimate)
    : JobTracker(options.max_unfinished),
      build_ahead_(options.build_ahead),
      adds_lanes_(options.adds_lanes),
      estimate_(std::move(estimate)),
      scheduler_(std::move(machine), options.policy, options.seed) {
    for (const DeviceInfo& device : scheduler_.machine().devices) {
        if (device.kind == DeviceKind::gpu) scheduler_.note_opening(devices_.size(), now_s());
        const unsigned seats = scheduler_.machine().worker_threads(devices_.size());
        devices_.emplace_back().seat_wakers = std::vector<std::condition_variable>(seats);
    }
}

Tickets Dispatcher::submit(std::vector<Submission> jobs) {
    Tickets tickets;
    tickets.reserve(jobs.size());
    for (Submission& job : jobs) tickets.push_back(std::make_shared<Ticket>(std::move(job)));
    const std::lock_guard lock(mutex_);
    Tickets none;  // A job that is arriving ends only after the intake.
    track(tickets, none);
    arrivals_.insert(arrivals_.end(), tickets.begin(), tickets.end());
    arrived_.notify_one();
    return tickets;
}

void Dispatcher::make_ready(const Tickets& tickets, Tickets& ending) {
    Tickets admitted = tickets;
    std::erase_if(admitted, [](const auto& ticket) { return ticket->stage != Stage::waiting; });
    enqueue(admitted, ending);
}

bool Dispatcher::can_stop(const Ticket& ticket) const {
    return !ticket.is_part && (ticket.stage == Stage::arriving ? !ticket.verdict : waits_for_turn(ticket));
}

void Dispatcher::end_early(const std::shared_ptr<Ticket>& ticket, Status status, std::string error, Tickets& ending) {
    if (ticket->stage == Stage::arriving) {
        ticket->verdict = {status, std::move(error)};
        return;
    }
    scheduler_.withdraw(ticket->id);
    end_as(ticket, status, std::move(error), ending);
}

void Dispatcher::refresh_estimates() {
    const std::lock_guard lock(mutex_);
    for (const auto& [id, ticket] : unfinished_) {
        if (waits_for_turn(*ticket)) ticket->estimate_s = ticket->outcome.pooled_s();
    }
}

void Dispatcher::close() {
    const std::lock_guard lock(mutex_);
    is_closed_ = true;
    arrived_.notify_all();
    for (DeviceState& device : devices_) {
        device.builder_waker.notify_all();
        for (std::condition_variable& waker : device.seat_wakers) waker.notify_all();
    }
}

Tickets Dispatcher::wait_for_arrivals() {
    std::unique_lock lock(mutex_);
    arrived_.wait(lock, [&] { return is_closed_ || !arrivals_.empty(); });
    return std::exchange(arrivals_, {});
}

void Dispatcher::accept(const Tickets& prepared) {
    std::unique_lock lock(mutex_);
    Tickets ready;
    Tickets ending;
    for (const auto& ticket : prepared) {
        ticket->stage = Stage::waiting;
        if (ticket->verdict) {
            end_as(ticket, ticket->verdict->first, ticket->verdict->second, ending);
        } else if (!ticket->work->error.empty()) {
            end_as(ticket, Status::failed, ticket->work->error, ending);
        } else if (graph_.is_ready(ticket->id)) {
            ready.push_back(ticket);
        }
    }
    enqueue(ready, ending);
    conclude(lock, std::move(ending));
}

double Dispatcher::work_in_hand_s() {
    const std::lock_guard lock(mutex_);
    return scheduler_.work_s();
}

bool Dispatcher::begin_split(const std::shared_ptr<Ticket>& ticket) {
    std::unique_lock lock(mutex_);
    if (!ticket->verdict) {
        ticket->stage = Stage::running;
        return true;
    }
    lock.unlock();
    accept({ticket});
    return false;
}

void Dispatcher::end_split(const std::shared_ptr<Ticket>& ticket) {
    std::unique_lock lock(mutex_);
    conclude(lock, {ticket});
}

/// Hands jobs to the scheduler. Those that no device is left for go to `ending`.
void Dispatcher::enqueue(const Tickets& tickets, Tickets& ending) {
    std::vector<Task> tasks;
    for (const auto& ticket : tickets) {
        Work& work = *ticket->work;
        if (work.division) {
            ticket->stage = Stage::arriving;
            arrivals_.push_back(ticket);
            arrived_.notify_one();
            continue;
        }
        bool has_lost_a_device = false;
        for (std::size_t device = 0; device < devices_.size(); ++device) {
            if (devices_[device].loss.empty() || !ticket->outcome.predicted[device]) continue;
            work.refusals[device] = devices_[device].loss;
            if (work.alone_on == device) work.alone_on.reset();
            has_lost_a_device = true;
        }
        Task task = task_for(*ticket, machine());
        if (task.runs_somewhere()) {
            ticket->stage = Stage::queued;
            tasks.push_back(std::move(task));
        } else {
            ticket->outcome.device_lost = has_lost_a_device;
            end_as(ticket, Status::failed, explain_refusals(work.refusals, machine().devices), ending);
        }
    }
    if (tasks.empty()) return;
    Stopwatch watch;
    scheduler_.add(std::move(tasks), now_s());
    if (tickets.size() > 1) next_revision_s_ = std::max(next_revision_s_, now_s() + revision_spacing * watch.lap());
    for (const auto& ticket : tickets) {
        if (build_ahead_ && ticket->stage == Stage::queued) build_ahead(*ticket);
    }
}

void Dispatcher::build_ahead(const Ticket& ticket) {
    if (!ticket.work->program) return;
    const std::size_t owner = scheduler_.owner_of(ticket.id);
    const DeviceProgram& program = ticket.work->program_on(owner);
    DeviceState& device = devices_[owner];
    if (program.analysis->has_variables || !device.ordered.insert(program.source->digest).second) return;
    device.builds.push_back({program.source, program.is_proven()});
    device.builder_waker.notify_one();
}

void Dispatcher::order_build(std::size_t device, BuildOrder order) {
    if (!build_ahead_) return;
    const std::lock_guard lock(mutex_);
    devices_[device].builds.push_back(std::move(order));
    devices_[device].builder_waker.notify_one();
}

void Dispatcher::note_open(std::size_t device) {
    const std::lock_guard lock(mutex_);
    scheduler_.note_open(device);
}

std::optional<BuilderOrder> Dispatcher::wait_for_order(std::size_t device) {
    DeviceState& state = devices_[device];
    std::unique_lock lock(mutex_);
    while (!is_closed_ && state.builds.empty()) {
        if (!adds_lanes_ || state.builder_is_dormant) {
            state.builder_waker.wait(lock);
        } else if (state.builder_waker.wait_for(lock, between_overrun_checks) == std::cv_status::timeout) {
            state.builder_is_dormant = unfinished_.empty();
            const std::size_t needed = scheduler_.set_aside_overrun(device, now_s());
            wake();
            if (needed <= state.added_lanes) continue;
            ++state.added_lanes;
            return LaneOrder{};
        }
    }
    if (is_closed_) return std::nullopt;
    BuildOrder order = std::move(state.builds.front());
    state.builds.pop_front();
    return order;
}

std::optional<Shift> Dispatcher::wait_for_shift(std::size_t device, unsigned seat) {
    DeviceState& state = devices_[device];
    std::unique_lock lock(mutex_);
    for (auto pause = first_second_look; !is_closed_; pause = std::min(2 * pause, last_second_look)) {
        const double start_s = now_s();
        Shift shift{device, seat};
        for (const auto& [id, stolen] : scheduler_.take(device, seat, start_s)) {
            Ticket& ticket = *shift.tickets.emplace_back(unfinished_.at(id));
            ticket.stage = Stage::running;
            ticket.outcome.stolen = stolen;
        }
        if (!shift.tickets.empty()) {
            if (std::exchange(state.builder_is_dormant, false)) state.builder_waker.notify_one();
            wake();
            return shift;
        }
        state.idle_seats.push_back(seat);
        if (scheduler_.queued() > 0 && state.watcher.value_or(seat) == seat) {
            // A steal that does not pay now may pay later, if a job outlasts its estimate. One seat keeps looking.
            state.watcher = seat;
            state.seat_wakers[seat].wait_for(lock, pause);
            state.watcher.reset();
        } else {
            state.seat_wakers[seat].wait(lock);
        }
        std::erase(state.idle_seats, seat);
    }
    return std::nullopt;
}

/// One seat of each device; each that finds work wakes the next.
void Dispatcher::wake() {
    if (scheduler_.queued() == 0) return;
    for (DeviceState& device : devices_) {
        if (!device.idle_seats.empty()) device.seat_wakers[device.idle_seats.back()].notify_one();
    }
}

void Dispatcher::end_shift(const Shift& shift, Tickets ended, const Tickets& refused, bool estimates_moved) {
    const std::optional<double> lane_s = refused.empty() ? lane_seconds_of(ended) : std::nullopt;
    std::unique_lock lock(mutex_);
    scheduler_.finish(shift.device, shift.seat, lane_s);
    estimates_moved_ = estimates_moved_ || estimates_moved;
    if (estimates_moved_ && now_s() >= next_revision_s_) revise();
    enqueue(refused, ended);
    conclude(lock, std::move(ended));
}

void Dispatcher::revise() {
    Stopwatch watch;
    const auto update = [&](Task& task) {
        Ticket& ticket = *unfinished_.at(task.id);
        for (std::size_t device = 0; device < devices_.size(); ++device) {
            if (!task.runs_on(device)) continue;
            task.estimates[device] = ticket.outcome.predicted[device] = estimate_(*ticket.work->forecast, device);
        }
    };
    scheduler_.revise(update, now_s());
    estimates_moved_ = false;
    next_revision_s_ = now_s() + revision_spacing * watch.lap();
}

bool Dispatcher::lose(std::size_t device, const std::string& reason) {
    std::unique_lock lock(mutex_);
    if (!devices_[device].loss.empty()) return false;
    devices_[device].loss = reason;
    Tickets stranded;
    for (const TaskId id : scheduler_.lose(device, now_s())) stranded.push_back(unfinished_.at(id));
    Tickets ending;
    enqueue(stranded, ending);
    conclude(lock, std::move(ending));
    return true;
}

}  // namespace pdlb::core
