#include "frontend/cluster/distributor.hpp"

#include <algorithm>
#include <set>

#include "schedule/sharing/sharer.hpp"

namespace pdlb::cluster {

Distributor::Distributor(const std::vector<io::JobEntry>& entries, std::vector<JobList> groups,
                         const schedule::Roster& roster, const std::vector<std::string>& wanted,
                         const ClusterOptions& options)
    : entries_(entries), roster_(roster), options_(options), groups_(groups.size()), group_of_(entries.size()) {
    for (schedule::GroupId group = 0; group < groups_.size(); ++group) {
        for (const io::JobIndex job : groups[group]) {
            group_of_[job] = group;
            const auto bit = std::ranges::find(wanted, entries[job].device);
            if (bit != wanted.end()) groups_[group].needs |= schedule::Abilities{1} << (bit - wanted.begin());
        }
        groups_[group].manifest.jobs = std::move(groups[group]);
    }
}

void Distributor::note_resumed(EndedJob result) {
    groups_[group_of_[result.job]].manifest.resumed.push_back(std::move(result));
}

void Distributor::begin(bool for_plan) {
    const auto is_done = [](const auto& each) { return each.manifest.resumed.size() == each.manifest.jobs.size(); };
    for (schedule::GroupId group = 0; group < groups_.size(); ++group) {
        PendingGroup& pending = groups_[group];
        if (is_done(pending)) continue;
        std::set<io::JobIndex> needs;
        for (const io::JobIndex job : pending.manifest.jobs) {
            for (const io::JobIndex need : entries_[job].needs) {
                const schedule::GroupId other = group_of_[need];
                if (other == group || for_plan) continue;
                needs.insert(need);
                if (!is_done(groups_[other])) order_.add_edge(other, group);
            }
        }
        for (const EndedJob& resumed : pending.manifest.resumed) needs.insert(resumed.job);
        for (const io::JobIndex need : needs) pending.manifest.needs.push_back({need});
        if (order_.is_ready(group)) ready_.push_back(group);
        ++unfinished_;
    }
}

void Distributor::note_finished(schedule::GroupId group) {
    --unfinished_;
    for (const std::uint64_t follower : order_.finish(group)) ready_.push_back(schedule::GroupId(follower));
}

/// In turn, among the ranks that have its devices. If none has, it fails wherever it goes.
schedule::NodeId Distributor::next_node_for(const schedule::JobGroup& group) {
    std::size_t& turn = turns_[group.needs];
    for (std::size_t tried = 0; tried < options_.first_nodes.size(); ++tried) {
        const schedule::NodeId node = options_.first_nodes[turn++ % options_.first_nodes.size()];
        if (roster_[node].can_run(group)) return node;
    }
    for (std::size_t tried = 0; tried < roster_.size(); ++tried) {
        const auto node = schedule::NodeId(turn++ % roster_.size());
        if (roster_[node].can_run(group)) return node;
    }
    return coordinator_rank;
}

std::vector<GroupMessage> Distributor::take_ready(const report::RunReport& report,
                                                  const run::JobIdentities& identities) {
    std::map<schedule::NodeId, GroupMessage> by_node;
    for (const schedule::GroupId id : std::exchange(ready_, {})) {
        PendingGroup& pending = groups_[id];
        for (EndedNeed& need : pending.manifest.needs)
            need = {need.job, report.jobs[need.job].outcome.status, identities.of(need.job)};
        const schedule::JobGroup group{.id = id, .needs = pending.needs};
        GroupMessage& message = by_node[schedule::has_proxy(options_.method) && !report.dry_run ? schedule::seas_proxy
                                                                                                : next_node_for(group)];
        message.note.groups.push_back(group);
        message.manifests.push_back(std::move(pending.manifest));
    }
    std::vector<GroupMessage> messages;
    for (auto& [node, message] : by_node) {
        message.is_new = true;
        message.note.to = node;
        messages.push_back(std::move(message));
    }
    return messages;
}

}  // namespace pdlb::cluster
