#pragma once

#include <deque>

#include "frontend/cluster/cluster_options.hpp"
#include "frontend/cluster/migration.hpp"
#include "frontend/cluster/transport.hpp"
#include "schedule/sharing/uptime.hpp"

namespace pdlb::cluster {

/// Follows a host's battery.
class BatteryWatch {
public:
    void read(double now_s);

    /// None if there is no battery.
    const std::optional<report::NodeReport::Battery>& battery() const { return battery_; }
    double uptime_s() const { return battery_ ? battery_->uptime_s : HUGE_VAL; }
    bool is_down_to(unsigned percent) const {
        return uptime_s() < HUGE_VAL && std::round(100 * battery_->charge) <= percent;
    }

private:
    std::optional<report::NodeReport::Battery> battery_;
    schedule::UptimeEstimate estimate_;
};

/// What every rank does during a run: it runs its job groups, shares them, and keeps the coordinator informed.
class Participant {
public:
    /// All must outlive this.
    Participant(const ClusterOptions& options, const schedule::Roster& roster, Transport& transport, run::FileRun& pool,
                run::RunContext& context);

    /// For each job that the pool ends.
    void note_end(io::JobIndex job);
    /// For what each command has printed. False if that is lost.
    bool print(const CapturedOutput& out, const CapturedOutput& err);
    void handle(GroupMessage message);
    void handle(Stop stop);
    /// Call after each step of the pool, once the messages have been handled.
    void step();
    /// Its pool is closed, and the coordinator has its FinalReport or soon will.
    bool has_left() const { return has_left_; }
    /// Whether it has killed its jobs, for a signal or a lost rank.
    bool was_aborted() const { return stop_ && stop_->kills; }
    /// Saves for `--resume` what commands have printed and the coordinator has not received.
    void save_unconfirmed_output();

private:
    /// What a command has printed, until the coordinator has its last piece.
    struct SentOutput {
        std::string out;
        std::string err;
        Network::SendId last_piece = 0;
    };

    void forget_confirmed_output();
    void check_battery();
    void send_update();
    void send_final_report(Stop stop);

    const ClusterOptions& options_;
    Transport& transport_;
    run::FileRun& pool_;
    run::RunContext& context_;
    schedule::Sharer sharer_;
    Migration migration_{sharer_, pool_};
    BatteryWatch battery_;
    double battery_due_s_ = 0;
    StatusUpdate update_;
    std::deque<SentOutput> unconfirmed_;
    double ends_due_s_ = 0;
    double running_due_s_ = 0;
    std::size_t messages_ = 0;
    std::optional<Stop> stop_;
    bool has_left_ = false;
};

}  // namespace pdlb::cluster
