#pragma once

#include "frontend/cluster/bootstrap.hpp"
#include "frontend/cluster/distributor.hpp"
#include "frontend/cluster/transport.hpp"
#include "frontend/run/reporter.hpp"

namespace pdlb::cluster {

/// Rank 0's extra role: it distributes the jobs, gathers their outcomes into one report, and ends the run.
class Coordinator {
public:
    /// Reads the journals, if it is to resume. All must outlive this. Throws InputError.
    Coordinator(run::RunContext& context, const ClusterOptions& cluster, const std::vector<RankFacts>& ranks);

    void handle(schedule::NodeId from, StatusUpdate update);
    void handle(schedule::NodeId from, const FinalReport& final_report);
    void handle(schedule::NodeId from, const Printed& printed);
    /// Call after each round of messages. It ends by sending Exit to all ranks.
    void step(Transport& transport);
    /// Writes the report with what is known, when this rank cannot go on. Returns the exit status.
    int abandon(const std::string& error);

private:
    void resume();
    /// None for a device that its rank did not have at the start.
    std::optional<std::size_t> position_of(schedule::NodeId node, std::size_t device) const;
    void store(schedule::NodeId node, JobUpdate update);
    void show_progress();
    /// Reports each lost rank once.
    void note_losses(const Network& network);

    run::RunContext& context_;
    const std::vector<RankFacts> ranks_;
    const std::vector<std::string> wanted_ = wanted_devices(context_.file.entries, ranks_);
    const schedule::Roster roster_ = roster_of(ranks_, wanted_);
    report::RunReport report_;
    run::Reporter reporter_{context_, report_};
    run::JobIdentities identities_{context_.file.entries};
    Distributor distributor_;
    std::vector<std::vector<report::RunningJob>> running_;                            // By rank.
    std::map<schedule::NodeId, std::pair<CapturedOutput, CapturedOutput>> printing_;  // Until its last piece.
    bool has_lost_output_ = false;
    double progress_due_s_ = 0;
    bool has_failure_ = false;
    std::optional<Stop> stop_;  // The last that was sent.
    int signal_ = 0;
    double deadline_s_ = HUGE_VAL;
    std::set<schedule::NodeId> gone_;                      // The ranks that have sent their FinalReport, or cannot.
    std::map<schedule::NodeId, schedule::NodeId> losses_;  // Each lost rank, and the first that lost it.
    std::set<schedule::NodeId> reported_losses_;
    std::optional<int> status_;
};

}  // namespace pdlb::cluster
