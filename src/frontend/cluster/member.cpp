#include "frontend/cluster/member.hpp"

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

Member::Member(const ClusterOptions& options, const schedule::Roster& roster, Transport& transport,
               run::JournaledRun& pool, run::Console& console)
    : options_(options),
      transport_(transport),
      pool_(pool),
      console_(console),
      sharer_(transport.rank(), roster, pool.report().dry_run ? "none" : options.method, options.sharing, 1) {
    pool.jobs().set_origin(transport.origin_s());
    mind_battery();
}

void Member::note_end(io::JobIndex job) {
    report::JobReport& report = pool_.report().jobs[job];
    news_.ended.push_back({{job, report.outcome, {std::move(report.params), std::move(report.values)}},
                           report.attempts,
                           migration_.note_end(job),
                           pool_.identities().of(job)});
}

void Member::hear(Shipment shipment) {
    sharer_.set_clock(transport_.clock_s());
    if (!halt_) migration_.receive(std::move(shipment));
}

void Member::hear(Halt halt) {
    halt_ = halt;
    pool_.jobs().executor().cancel_all();
}

void Member::mind_battery() {
    constexpr double between_readings_s = 1;
    const double now_s = sharer_.node().now_s();
    if (now_s < battery_due_s_ && !pool_.jobs().status().has_given_up) return;
    battery_due_s_ = now_s + between_readings_s;
    battery_.read(now_s);
    const bool is_near_empty = battery_.is_down_to(options_.reserve_percent) && !pool_.report().dry_run;
    if (is_near_empty && !sharer_.node().is_retired(transport_.rank())) {
        console_.warn(fmt::format("the battery is down to {:.0f}%, so this rank runs only what no other can take",
                                  100 * battery_.battery()->charge));
    }
    // A rank whose workers keep dying would fail jobs faster than any other runs them.
    sharer_.set_battery(battery_.uptime_s(), is_near_empty || pool_.jobs().status().has_given_up);
}

/// Ends are told in batches, to spare the disk and the head, but at once if the rank has nothing else to do.
void Member::tell_news() {
    constexpr double sync_spacing = 10;
    constexpr double head_s_for_message = 1e-3;
    constexpr double between_flights_s = 0.25;
    const double now = now_s();
    const bool is_pressing = halt_ || sharer_.node().length() == 0;
    const bool has_ends = !news_.ended.empty() || !news_.finished.empty();
    if (has_ends ? now < ends_due_s_ && !is_pressing : now < flights_due_s_) return;
    if (has_ends && pool_.journal() != nullptr) pool_.journal()->sync();
    const double head_s = head_s_for_message * double(sharer_.node().roster().size());
    ends_due_s_ = now + std::max(head_s, sync_spacing * (now_s() - now));
    flights_due_s_ = now + std::max(head_s, between_flights_s);
    news_.flights = pool_.jobs().running();
    transport_.send(head_rank, std::exchange(news_, {}));
}

void Member::say_farewell(int signal) {
    halt_ = Halt{signal};
    if (signal != 0) pool_.abort();
    tell_news();
    pool_.close();
    battery_.read(transport_.clock_s());
    transport_.send(head_rank,
                    Farewell{signal, pool_.report().restarts, messages_, sharer_.node().is_retired(transport_.rank()),
                             battery_.battery(), pool_.report().energy_j});
    has_left_ = true;
}

void Member::step() {
    if (has_left_) return;
    const int signal = pool_.signal() != 0 ? pool_.signal() : halt_.value_or(Halt{}).signal;
    if (signal != 0 || (halt_ && !pool_.jobs().has_work())) return say_farewell(signal);
    sharer_.set_clock(transport_.clock_s());
    pool_.jobs().set_origin(transport_.origin_s());
    for (const schedule::GroupId group : migration_.follow_pool()) news_.finished.push_back(group);
    if (!halt_) {
        mind_battery();
        for (Shipment& shipment : migration_.settle()) {
            const schedule::NodeId to = shipment.note.to;
            transport_.send(to, std::move(shipment));
            ++messages_;
        }
    }
    tell_news();
}

}  // namespace pdlb::cluster
