#include "frontend/cluster/participant.hpp"

#include <fmt/core.h>

#include "device/energy/battery.hpp"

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
    try {
        out.read([&](std::string_view piece) {
            transport_.send(coordinator_rank, Printed{std::string(piece), "", false});
        });
        err.read([&](std::string_view piece) {
            transport_.send(coordinator_rank, Printed{"", std::string(piece), false});
        });
    } catch (const Error& error) {
        context_.console.tell(error.what());
        is_whole = false;
    }
    transport_.send(coordinator_rank, Printed{});
    return is_whole;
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

void Participant::send_final_report(int signal) {
    stop_ = Stop{signal};
    if (signal != 0) pool_.abort();
    send_update();
    pool_.close();
    battery_.read(transport_.clock_s());
    transport_.send(coordinator_rank, FinalReport{signal, pool_.report().restarts, messages_,
                                                  sharer_.node().is_retired(transport_.rank()), battery_.battery(),
                                                  pool_.report().energy_j});
    has_left_ = true;
}

void Participant::step() {
    if (has_left_) return;
    const int signal = context_.signals.received() != 0 ? context_.signals.received() : stop_.value_or(Stop{}).signal;
    if (signal != 0 || (stop_ && !pool_.has_work())) return send_final_report(signal);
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
