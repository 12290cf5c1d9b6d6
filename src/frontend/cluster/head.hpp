#pragma once

#include "frontend/cluster/bootstrap.hpp"
#include "frontend/cluster/distributor.hpp"
#include "frontend/cluster/transport.hpp"
#include "frontend/run/reporter.hpp"

namespace pdlb::cluster {

/// What rank 0 does besides being a member: it deals the jobs, gathers their ends into one report, and ends the run.
class Head {
public:
    /// Reads the journals, if it is to resume. All must outlive this. Throws InputError.
    Head(const run::RunOptions& options, const ClusterOptions& cluster, const io::JobFile& file,
         const std::vector<RankFacts>& ranks, run::Console& console, run::StopSignals& signals, double start_s);

    void hear(schedule::NodeId from, News news);
    void hear(schedule::NodeId from, const Farewell& farewell);
    /// Call after each round of messages. It ends by dismissing all ranks.
    void step(Transport& transport);
    /// Writes the report with what is known, when this rank cannot go on. Returns the exit status.
    int abandon(const std::string& error);

private:
    void describe_nodes();
    void resume(const io::JobFile& file, run::StopSignals& signals);
    /// None for a device that its rank did not have at the start.
    std::optional<std::size_t> position_of(schedule::NodeId node, std::size_t device) const;
    void store(schedule::NodeId node, JobNews news);
    void show_progress();

    const run::RunOptions& options_;
    run::Console& console_;
    const std::vector<RankFacts> ranks_;
    const std::vector<std::string> wanted_;
    const schedule::Roster roster_;
    report::RunReport report_;
    run::Reporter reporter_;
    run::JobIdentities identities_;
    Distributor distributor_;
    std::vector<std::vector<run::RunningJob>> flights_;  // By rank.
    double progress_due_s_ = 0;
    bool has_failure_ = false;
    std::optional<Halt> halt_;  // The last that was sent.
    int signal_ = 0;
    double deadline_s_ = HUGE_VAL;
    std::size_t farewells_ = 0;
    std::optional<int> status_;
};

}  // namespace pdlb::cluster
