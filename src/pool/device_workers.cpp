#include "pool/device_workers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>

#include "base/clock.hpp"
#include "opencl/compile_watch.hpp"
#include "pdlb/error.hpp"
#include "pool/host_work.hpp"

namespace pdlb::core {
namespace {

/// True if the job is to wait for another try, and false if it has ended.
bool note_refusal(Work& work, const Attempt& attempt, std::size_t device) {
    if (attempt.end == Attempt::End::out_of_memory && !work.alone_on) {
        work.alone_on = device;
        return true;
    }
    if (attempt.end != Attempt::End::out_of_memory && attempt.end != Attempt::End::refused) return false;
    work.alone_on.reset();
    work.refusals[device] = attempt.error;
    return true;
}

}  // namespace

DeviceWorkers::DeviceWorkers(FoundDevice found, std::size_t index, Workplace& workplace)
    : found_(std::move(found)), index_(index), workplace_(workplace), mergers_(workplace.dispatcher), builder_([this] {
          open_and_build();
      }) {}

void DeviceWorkers::open_and_build() {
    mark_executor_thread();
    const bool is_open = open();
    {
        const std::lock_guard lock(opening_);
        has_tried_opening_ = true;
    }
    opened_.notify_all();
    if (!is_open) return;
    unsigned added_lanes = 0;
    while (const std::optional<BuilderOrder> order = workplace_.dispatcher.wait_for_order(index_)) {
        if (const auto* build = std::get_if<BuildOrder>(&*order)) {
            if (const auto program = build->program.lock()) device_->build(*program, build->is_analyzed);
            continue;
        }
        try {
            add_lane(++added_lanes);
        } catch (const Error& error) {
            workplace_.warn(
                fmt::format("{}: jobs must wait for one that has overrun: {}", found_.info.id, error.what()));
        }
    }
}

void DeviceWorkers::add_lane(unsigned extra) {
    const auto find_shared = [this](const BufferSpec& buffer, const Upload& upload) {
        return workplace_.store.find(index_, buffer, upload);
    };
    lanes_.add(std::make_unique<Lane>(*device_, find_shared, extra));
    add_seat();
}

bool DeviceWorkers::open() {
    try {
        device_ = std::make_unique<Device>(found_, workplace_.home, workplace_.crew);
        workplace_.store.attach(index_, *device_);
        workplace_.dispatcher.note_open(index_);
        for (unsigned lane = 0; lane < found_.info.lanes; ++lane) add_lane(0);
        return true;
    } catch (const std::exception& error) {
        lose(fmt::format("the device cannot be opened: {}", error.what()));
        return false;
    }
}

void DeviceWorkers::lose(const std::string& reason) {
    if (workplace_.dispatcher.lose(index_, reason)) workplace_.warn(fmt::format("{}: {}", found_.info.id, reason));
}

Device* DeviceWorkers::opened_device() {
    std::unique_lock lock(opening_);
    opened_.wait(lock, [&] { return has_tried_opening_; });
    return device_.get();
}

void DeviceWorkers::pin_lanes() {
    if (opened_device() != nullptr) lanes_.pin();
}

void DeviceWorkers::join() {
    builder_.join();
    const std::lock_guard lock(seating_);
    for (std::thread& seat : seats_) seat.join();
}

/// Seats beyond the lanes are of use only to jobs that decode or encode, so each such job starts one more.
void DeviceWorkers::add_seat() {
    const std::lock_guard lock(seating_);
    const auto seat = unsigned(seats_.size());
    try {
        if (seat < workplace_.dispatcher.machine().worker_threads(index_)) seats_.emplace_back([this, seat] { work(seat); });
    } catch (const std::system_error&) {
        if (seats_.empty()) throw;  // Otherwise the threads that there are will do the work.
    }
}

void DeviceWorkers::work(unsigned seat) {
    mark_executor_thread();
    while (const std::optional<Shift> shift = workplace_.dispatcher.wait_for_shift(index_, seat)) run_shift(*shift);
}

void DeviceWorkers::announce(const Shift& shift, const Ticket& ticket, JobStart::Phase phase) const {
    const auto& on_start = ticket.work->submission.on_start;
    if (!on_start) return;
    on_start({.device = index_,
              .lane = shift.seat,
              .phase = phase,
              .predicted_s = ticket.outcome.predicted[index_]->total_s(),
              .memory = ticket.work->profile.memory,
              .kernels = ticket.work->profile.kernels.size()});
}

/// Timing slows the launches on a GPU, and tells nothing new of a known job that is little else. Some are timed all the
/// same, in case that has changed.
bool DeviceWorkers::is_known_by_its_launches(const Ticket& ticket) {
    constexpr std::size_t many_launches = 16;
    constexpr unsigned timed_one_in = 16;
    const Estimate& estimate = *ticket.outcome.predicted[index_];
    return found_.info.kind == DeviceKind::gpu && ticket.work->profile.launches >= many_launches &&
           estimate.basis == Estimate::Basis::history && estimate.kernel_s < 2 * estimate.launch_s &&
           ++launch_bound_jobs_ % timed_one_in != 0;
}

/// Gives the attempt its program, built. `last` is the one that was built for the attempt before.
void DeviceWorkers::build(const Shift& shift, const Ticket& ticket, Attempt& attempt, const ProgramSource*& last) {
    const DeviceProgram& program = ticket.work->program_on(index_);
    const auto make_ready = [&](const ProgramSource& source) {
        attempt.program = &source;
        if (std::exchange(last, &source) == &source || device_->has_built(source, program.is_proven())) return;
        announce(shift, ticket, JobStart::Phase::building);
        device_->build(source, program.is_proven());
    };
    attempt.signatures = program.signatures;
    attempt.variable_users = program.analysis->variable_users;
    if (!program.analysis->has_variables) {
        make_ready(*program.source);
        if (program.is_proven() || !device_->may_have_variables(*program.source)) return;
    }
    attempt.instance = fresh_instance(*program.source);
    make_ready(*attempt.instance);
}

/// Builds what is not built, then runs the jobs within their share of memory.
void DeviceWorkers::execute(const Shift& shift, std::vector<Attempt>& attempts) {
    std::size_t memory = 0;
    const ProgramSource* built = nullptr;
    for (const auto& ticket : shift.tickets) {
        const Work& work = *ticket->work;
        attempts.push_back({&work.job(), &work.profile});
        attempts.back().timing.untimed = shift.tickets.size() == 1 && is_known_by_its_launches(*ticket);
        memory += work.alone_on ? found_.info.memory_bytes : work.profile.memory;
        if (work.program) build(shift, *ticket, attempts.back(), built);
    }
    if (attempts.size() > 1 && !found_.info.shares_host_memory) mergers_.equip(shift, *device_, attempts);
    workplace_.store.reserve(index_, memory, attempts);
    const double start_s = now_s();
    for (const auto& ticket : shift.tickets) {
        ticket->outcome.start_s = start_s;
        announce(shift, *ticket, JobStart::Phase::running);
    }
    const auto is_on_device = [&](const BufferSpec& buffer) { return workplace_.store.holds(index_, buffer); };
    for (Attempt& attempt : attempts) decode_inputs(attempt, is_on_device);
    const CompileWatch watch([this, &shift](bool is_compiling) {
        const auto phase = is_compiling ? JobStart::Phase::compiling : JobStart::Phase::compiled;
        for (const auto& ticket : shift.tickets) announce(shift, *ticket, phase);
    });
    lanes_.run(attempts, shift.seat);
    for (Attempt& attempt : attempts) {
        deliver_results(attempt);
        for (BufferIndex index = 0; index < attempt.published.size(); ++index) {
            const BufferSpec& buffer = attempt.job->buffers[index];
            if (buffer.publish) workplace_.store.publish(index_, buffer, std::move(attempt.published[index]));
        }
    }
    workplace_.store.release(index_, memory);
}

void DeviceWorkers::run_shift(const Shift& shift) {
    const auto codes = [](const auto& ticket) { return ticket->work->profile.coding_s > 0; };
    if (std::ranges::any_of(shift.tickets, codes)) add_seat();
    const std::uint64_t ended_before = workplace_.shifts_ended;
    ++workplace_.shifts_started;
    std::vector<Attempt> attempts;
    attempts.reserve(shift.tickets.size());
    execute(shift, attempts);
    const bool contended = workplace_.shifts_started != ended_before + 1;
    ++workplace_.shifts_ended;
    const double end_s = now_s();

    Tickets ended;
    Tickets refused;
    bool estimates_moved = false;
    for (std::size_t position = 0; position < attempts.size(); ++position) {
        Attempt& attempt = attempts[position];
        Ticket& ticket = *shift.tickets[position];
        Outcome& outcome = ticket.outcome;
        if (note_refusal(*ticket.work, attempt, index_)) {
            outcome.start_s = 0;
            announce(shift, ticket, JobStart::Phase::requeued);
            refused.push_back(shift.tickets[position]);
            continue;
        }
        outcome.status = attempt.end == Attempt::End::done ? Status::done : Status::failed;
        outcome.error = std::move(attempt.error);
        outcome.device = index_;
        outcome.lane = shift.seat;
        outcome.end_s = end_s;
        outcome.timing = std::move(attempt.timing);
        outcome.timing.contended = contended;
        outcome.device_lost = attempt.end == Attempt::End::device_lost;
        if (outcome.device_lost) {
            outcome.error = fmt::format("{} was lost while the job ran, as when a kernel writes out of bounds: {}",
                                        found_.info.id, outcome.error);
            lose("the device was lost, and takes no more jobs until the program starts again");
        }
        if (outcome.status == Status::done && learn_from(*ticket.work, outcome.timing)) estimates_moved = true;
        ended.push_back(shift.tickets[position]);
    }
    workplace_.dispatcher.end_shift(shift, std::move(ended), refused, estimates_moved);
}

bool DeviceWorkers::learn_from(const Work& work, const Timing& timing) {
    // Only now is it known that the driver accepts what could not be analysed.
    const ProgramAnalysis* analysis = work.program ? work.program_on(index_).analysis.get() : nullptr;
    if (analysis != nullptr && !analysis->error.empty() && !workplace_.has_warned_of_analysis.test_and_set())
        workplace_.warn(fmt::format("{} runs on a coarser prediction: {}", work.job().program->name, analysis->error));
    return work.submission.teaches && !timing.untimed && workplace_.predictor.observe(*work.forecast, index_, timing);
}

}  // namespace pdlb::core
