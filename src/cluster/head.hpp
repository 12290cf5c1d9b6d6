#pragma once

#include "cluster/dealer.hpp"
#include "cluster/muster.hpp"
#include "cluster/post.hpp"
#include "supervise/run_front.hpp"

namespace pdlb::core {

/// What rank 0 does besides being a member: it deals the jobs, gathers their ends into one report, and ends the run.
class Head {
public:
    /// Reads the journals, if it is to resume. All must outlive this. Throws InputError.
    Head(const RunOptions& options, const ClusterOptions& cluster, const JobFile& file,
         const std::vector<RankFacts>& ranks, Console& console, StopSignals& signals, double start_s);

    void hear(NodeId from, News news);
    void hear(NodeId from, const Farewell& farewell);
    /// Call after each round of letters. It ends by dismissing all ranks.
    void step(Post& post);
    /// Writes the report with what is known, when this rank cannot go on. Returns the exit status.
    int abandon(const std::string& error);

private:
    void describe_nodes();
    void resume(const JobFile& file, StopSignals& signals);
    /// None for a device that its rank did not have at the start.
    std::optional<std::size_t> position_of(NodeId node, std::size_t device) const;
    void store(NodeId node, JobNews news);
    void show_progress();

    const RunOptions& options_;
    Console& console_;
    const std::vector<RankFacts> ranks_;
    const std::vector<std::string> wanted_;
    const Roster roster_;
    RunReport report_;
    RunFront front_;
    JobIdentities identities_;
    Dealer dealer_;
    std::vector<std::vector<RunningJob>> flights_;  // By rank.
    double progress_due_s_ = 0;
    bool has_failure_ = false;
    std::optional<Halt> halt_;  // The last that was sent.
    int signal_ = 0;
    double deadline_s_ = HUGE_VAL;
    std::size_t farewells_ = 0;
    std::optional<int> status_;
};

}  // namespace pdlb::core
