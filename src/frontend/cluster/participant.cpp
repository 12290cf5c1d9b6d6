#include "frontend/cluster/participant.hpp"

#include <fmt/core.h>

#include "device/energy/battery.hpp"
#include "frontend/run/saved_output.hpp"

namespace pdlb::cluster {

void BatteryWatch::read(double now_s) {
    const std::optional<device::BatteryReading> reading = device::read_battery();
    if (!reading) return;
    if (!reading->is_discharging) estimate_ = {};
    if (reading->is_discharging) estimate_.note(reading->charge, now_s);
    battery_ = {battery_ ? battery_->first_charge : reading->charge, reading->charge, estimate_.uptime_s(now_s)};
}

Participant::Participant(const ClusterOptions& options, const schedule::Roster& roster, Transport& transport,
                         run::FileRun& pool, run::RunContext& context)
    : options_(options),
      transport_(transport),
      pool_(pool),
      context_(context),
      sharer_(transport.rank(), roster, pool.report().dry_run ? "none" : options.method, options.sharing, 1) {
    pool.set_origin(transport.origin_s());
    check_battery();
}

void Participant::note_end(io::JobIndex job) {
    report::JobReport& report = pool_.report().jobs[job];
    update_.ended.push_back({{job, report.outcome, {std::move(report.params), std::move(report.values)}},
                             report.attempts,
                             migration_.note_end(job),
                             pool_.identities().of(job)});
}

bool Participant::print(const CapturedOutput& out, const CapturedOutput& err) {
    if (transport_.rank() == coordinator_rank) return context_.print_captured(out, err);
    bool is_whole = true;
    SentOutput& sent = unconfirmed_.emplace_back();
    try {
        out.read([&](std::string_view piece) {
            transport_.send(coordinator_rank, Printed{std::string(piece), "", false});
            sent.out.append(piece);
        });
        err.read([&](std::string_view piece) {
            transport_.send(coordinator_rank, Printed{"", std::string(piece), false});
            sent.err.append(piece);
        });
    } catch (const Error& error) {
        context_.console.tell(error.what());
        is_whole = false;
    }
    sent.last_piece = transport_.send(coordinator_rank, Printed{});
    return is_whole;
}

void Participant::forget_confirmed_output() {
    while (!unconfirmed_.empty() && transport_.network().has_arrived(unconfirmed_.front().last_piece))
        unconfirmed_.pop_front();
}

void Participant::save_unconfirmed_output() {
    constexpr double longest_wait_s = 0.1;
    for (const double until_s = now_s() + longest_wait_s; !unconfirmed_.empty() && now_s() < until_s;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
        forget_confirmed_output();
    }
    SentOutput all;
    for (const SentOutput& sent : std::exchange(unconfirmed_, {})) {
        all.out += sent.out;
        all.err += sent.err;
    }
    run::save_output(context_, transport_.rank(), all.out, all.err);
}

void Participant::handle(GroupMessage message) {
    sharer_.set_clock(transport_.clock_s());
    if (!stop_) migration_.receive(std::move(message));
}

void Participant::handle(Stop stop) {
    stop_ = stop;
    pool_.cancel_waiting();
}

void Participant::check_battery() {
    constexpr double between_readings_s = 1;
    const double now_s = sharer_.node().now_s();
    if (now_s < battery_due_s_ && !pool_.status().has_given_up) return;
    battery_due_s_ = now_s + between_readings_s;
    battery_.read(now_s);
    const bool is_near_empty = battery_.is_down_to(options_.reserve_percent) && !pool_.report().dry_run;
    if (is_near_empty && !sharer_.node().is_retired(transport_.rank())) {
        context_.console.warn(
            fmt::format("the battery is down to {:.0f}%, so this rank runs only what no other can take",
                        100 * battery_.battery()->charge));
    }
    // A rank whose workers keep dying would fail jobs faster than any other runs them.
    sharer_.set_battery(battery_.uptime_s(), is_near_empty || pool_.status().has_given_up);
}

/// Outcomes are sent in batches, to spare the disk and the coordinator, but at once if the rank has nothing else to do.
void Participant::send_update() {
    constexpr double sync_spacing = 10;
    constexpr double coordinator_s_per_message = 1e-3;
    constexpr double between_updates_s = 0.25;
    const double now = now_s();
    const bool is_urgent = stop_ || sharer_.node().length() == 0;
    const bool has_ends = !update_.ended.empty() || !update_.finished.empty();
    if (has_ends ? now < ends_due_s_ && !is_urgent : now < running_due_s_) return;
    if (has_ends && pool_.journal() != nullptr) pool_.journal()->sync();
    const double coordinator_s = coordinator_s_per_message * double(sharer_.node().roster().size());
    ends_due_s_ = now + std::max(coordinator_s, sync_spacing * (now_s() - now));
    running_due_s_ = now + std::max(coordinator_s, between_updates_s);
    update_.running = pool_.running();
    transport_.send(coordinator_rank, std::exchange(update_, {}));
}

void Participant::send_final_report(Stop stop) {
    stop_ = stop;
    if (stop.kills) pool_.abort();
    send_update();
    if (stop.kills) save_unconfirmed_output();  // While this rank has its journal, which a next run waits for.
    pool_.close();
    battery_.read(transport_.clock_s());
    transport_.send(coordinator_rank, FinalReport{stop.signal, pool_.report().restarts, messages_,
                                                  sharer_.node().is_retired(transport_.rank()), battery_.battery(),
                                                  pool_.report().energy_j, transport_.network().lost()});
    has_left_ = true;
}

void Participant::step() {
    if (has_left_) return;
    forget_confirmed_output();
    Stop stop = stop_.value_or(Stop{});
    if (context_.signals.received() != 0) stop.signal = context_.signals.received();
    stop.kills = stop.kills || stop.signal != 0 || !transport_.network().lost().empty();
    if (stop.kills || (stop_ && !pool_.has_work())) return send_final_report(stop);
    sharer_.set_clock(transport_.clock_s());
    pool_.set_origin(transport_.origin_s());
    for (const schedule::GroupId group : migration_.follow_pool()) update_.finished.push_back(group);
    if (!stop_) {
        check_battery();
        for (GroupMessage& message : migration_.settle()) {
            const schedule::NodeId to = message.note.to;
            transport_.send(to, std::move(message));
            ++messages_;
        }
    }
    send_update();
}

}  // namespace pdlb::cluster
