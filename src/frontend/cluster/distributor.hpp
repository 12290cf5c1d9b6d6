#pragma once

#include "frontend/cluster/cluster_options.hpp"
#include "frontend/cluster/job_groups.hpp"
#include "frontend/cluster/messages.hpp"
#include "frontend/run/resume.hpp"
#include "support/dependency_graph.hpp"

namespace pdlb::cluster {

/// Assigns each job group to a rank once those that it needs are finished. A group is assigned once, is then always
/// with one rank or in one message, and is reported finished once. The run is over when all are finished.
class Distributor {
public:
    /// All but the groups must outlive this. `wanted` is as `wanted_devices` gives it.
    Distributor(const std::vector<io::JobEntry>& entries, std::vector<JobList> groups, const schedule::Roster& roster,
                const std::vector<std::string>& wanted, const ClusterOptions& options);

    /// For a job that was done in an earlier run, before `begin`.
    void note_resumed(EndedJob result);
    /// For a plan, no job group waits for another.
    void begin(bool for_plan);
    void note_finished(schedule::GroupId group);
    bool is_over() const { return unfinished_ == 0; }

    /// The job groups that have become ready, with one message for each rank that gets any.
    std::vector<GroupMessage> take_ready(const report::RunReport& report, const run::JobIdentities& identities);

private:
    struct PendingGroup {
        Manifest manifest;
        schedule::Abilities needs = 0;
    };

    schedule::NodeId next_node_for(const schedule::JobGroup& group);

    const std::vector<io::JobEntry>& entries_;
    const schedule::Roster& roster_;
    const ClusterOptions& options_;
    std::vector<PendingGroup> groups_;  // By GroupId.
    std::vector<schedule::GroupId> group_of_;
    DependencyGraph<std::uint64_t> order_;
    std::vector<schedule::GroupId> ready_;
    std::size_t unfinished_ = 0;
    std::map<schedule::Abilities, std::size_t> turns_;
};

}  // namespace pdlb::cluster
