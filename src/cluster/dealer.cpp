#include "cluster/dealer.hpp"

#include <algorithm>
#include <set>

#include "sharing/sharer.hpp"

namespace pdlb::core {

Dealer::Dealer(const std::vector<JobEntry>& entries, std::vector<JobGroup> groups, const Roster& roster,
               const std::vector<std::string>& wanted, const ClusterOptions& options)
    : entries_(entries), roster_(roster), options_(options), lots_(groups.size()), parcel_of_(entries.size()) {
    for (ParcelId parcel = 0; parcel < lots_.size(); ++parcel) {
        for (const JobIndex job : groups[parcel]) {
            parcel_of_[job] = parcel;
            const auto bit = std::ranges::find(wanted, entries[job].device);
            if (bit != wanted.end()) lots_[parcel].needs |= Abilities{1} << (bit - wanted.begin());
        }
        lots_[parcel].manifest.jobs = std::move(groups[parcel]);
    }
}

void Dealer::note_resumed(EndedJob result) {
    lots_[parcel_of_[result.job]].manifest.resumed.push_back(std::move(result));
}

void Dealer::begin(bool for_plan) {
    const auto is_done = [](const Lot& lot) { return lot.manifest.resumed.size() == lot.manifest.jobs.size(); };
    for (ParcelId parcel = 0; parcel < lots_.size(); ++parcel) {
        Lot& lot = lots_[parcel];
        if (is_done(lot)) continue;
        std::set<JobIndex> needs;
        for (const JobIndex job : lot.manifest.jobs) {
            for (const JobIndex need : entries_[job].needs) {
                const ParcelId other = parcel_of_[need];
                if (other == parcel || for_plan) continue;
                needs.insert(need);
                if (!is_done(lots_[other])) order_.add_edge(other, parcel);
            }
        }
        for (const EndedJob& resumed : lot.manifest.resumed) needs.insert(resumed.job);
        for (const JobIndex need : needs) lot.manifest.needs.push_back({need});
        if (order_.is_ready(parcel)) ready_.push_back(parcel);
        ++unfinished_;
    }
}

void Dealer::note_finished(ParcelId parcel) {
    --unfinished_;
    for (const DependencyGraph::Task follower : order_.finish(parcel)) ready_.push_back(ParcelId(follower));
}

/// In turn, among the ranks that have its devices. If none has, it fails wherever it goes.
NodeId Dealer::next_node_for(const Parcel& parcel) {
    std::size_t& turn = turns_[parcel.needs];
    for (std::size_t tried = 0; tried < options_.first_nodes.size(); ++tried) {
        const NodeId node = options_.first_nodes[turn++ % options_.first_nodes.size()];
        if (roster_[node].can_run(parcel)) return node;
    }
    for (std::size_t tried = 0; tried < roster_.size(); ++tried) {
        const auto node = NodeId(turn++ % roster_.size());
        if (roster_[node].can_run(parcel)) return node;
    }
    return head_rank;
}

std::vector<Shipment> Dealer::take_ready(const RunReport& report, const JobIdentities& identities) {
    std::map<NodeId, Shipment> by_node;
    for (const ParcelId id : std::exchange(ready_, {})) {
        Lot& lot = lots_[id];
        for (EndedNeed& need : lot.manifest.needs)
            need = {need.job, report.jobs[need.job].outcome.status, identities.of(need.job)};
        const Parcel parcel{.id = id, .needs = lot.needs};
        Shipment& shipment =
            by_node[has_proxy(options_.method) && !report.dry_run ? seas_proxy : next_node_for(parcel)];
        shipment.note.parcels.push_back(parcel);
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

}  // namespace pdlb::core
