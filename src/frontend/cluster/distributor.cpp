#include "frontend/cluster/distributor.hpp"

#include <algorithm>
#include <set>

#include "schedule/sharing/sharer.hpp"

namespace pdlb::cluster {

Distributor::Distributor(const std::vector<io::JobEntry>& entries, std::vector<JobList> groups,
                         const schedule::Roster& roster, const std::vector<std::string>& wanted,
                         const ClusterOptions& options)
    : entries_(entries), roster_(roster), options_(options), lots_(groups.size()), group_of_(entries.size()) {
    for (schedule::GroupId group = 0; group < lots_.size(); ++group) {
        for (const io::JobIndex job : groups[group]) {
            group_of_[job] = group;
            const auto bit = std::ranges::find(wanted, entries[job].device);
            if (bit != wanted.end()) lots_[group].needs |= schedule::Abilities{1} << (bit - wanted.begin());
        }
        lots_[group].manifest.jobs = std::move(groups[group]);
    }
}

void Distributor::note_resumed(EndedJob result) {
    lots_[group_of_[result.job]].manifest.resumed.push_back(std::move(result));
}

void Distributor::begin(bool for_plan) {
    const auto is_done = [](const Lot& lot) { return lot.manifest.resumed.size() == lot.manifest.jobs.size(); };
    for (schedule::GroupId group = 0; group < lots_.size(); ++group) {
        Lot& lot = lots_[group];
        if (is_done(lot)) continue;
        std::set<io::JobIndex> needs;
        for (const io::JobIndex job : lot.manifest.jobs) {
            for (const io::JobIndex need : entries_[job].needs) {
                const schedule::GroupId other = group_of_[need];
                if (other == group || for_plan) continue;
                needs.insert(need);
                if (!is_done(lots_[other])) order_.add_edge(other, group);
            }
        }
        for (const EndedJob& resumed : lot.manifest.resumed) needs.insert(resumed.job);
        for (const io::JobIndex need : needs) lot.manifest.needs.push_back({need});
        if (order_.is_ready(group)) ready_.push_back(group);
        ++unfinished_;
    }
}

void Distributor::note_finished(schedule::GroupId group) {
    --unfinished_;
    for (const runtime::DependencyGraph::Task follower : order_.finish(group))
        ready_.push_back(schedule::GroupId(follower));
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
    return head_rank;
}

std::vector<Shipment> Distributor::take_ready(const report::RunReport& report, const run::JobIdentities& identities) {
    std::map<schedule::NodeId, Shipment> by_node;
    for (const schedule::GroupId id : std::exchange(ready_, {})) {
        Lot& lot = lots_[id];
        for (EndedNeed& need : lot.manifest.needs)
            need = {need.job, report.jobs[need.job].outcome.status, identities.of(need.job)};
        const schedule::JobGroup group{.id = id, .needs = lot.needs};
        Shipment& shipment = by_node[schedule::has_proxy(options_.method) && !report.dry_run ? schedule::seas_proxy
                                                                                             : next_node_for(group)];
        shipment.note.groups.push_back(group);
        shipment.manifests.push_back(std::move(lot.manifest));
    }
    std::vector<Shipment> shipments;
    for (auto& [node, shipment] : by_node) {
        shipment.is_new = true;
        shipment.note.to = node;
        shipments.push_back(std::move(shipment));
    }
    return shipments;
}

}  // namespace pdlb::cluster
