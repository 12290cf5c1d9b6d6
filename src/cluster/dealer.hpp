#pragma once

#include "cluster/cluster_options.hpp"
#include "cluster/letters.hpp"
#include "cluster/parcels.hpp"
#include "pool/dependency_graph.hpp"
#include "supervise/resume.hpp"

namespace pdlb::core {

/// Holds each parcel until those that it needs are finished, and then deals it to a rank. Each parcel is dealt once, is
/// then always with one rank or in one letter, and is reported finished once: so the run is over when they all have
/// been.
class Dealer {
public:
    /// All but the groups must outlive this. `wanted` is as `wanted_devices` gives it.
    Dealer(const std::vector<JobEntry>& entries, std::vector<JobGroup> groups, const Roster& roster,
           const std::vector<std::string>& wanted, const ClusterOptions& options);

    /// For a job that was done in an earlier run, before `begin`.
    void note_resumed(EndedJob result);
    /// For a plan, no parcel waits for another.
    void begin(bool for_plan);
    void note_finished(ParcelId parcel);
    bool is_over() const { return unfinished_ == 0; }

    /// The parcels that have become ready, with one shipment for each rank that gets any.
    std::vector<Shipment> take_ready(const RunReport& report, const JobIdentities& identities);

private:
    struct Lot {
        Manifest manifest;
        Abilities needs = 0;
    };

    NodeId next_node_for(const Parcel& parcel);

    const std::vector<JobEntry>& entries_;
    const Roster& roster_;
    const ClusterOptions& options_;
    std::vector<Lot> lots_;  // By ParcelId.
    std::vector<ParcelId> parcel_of_;
    DependencyGraph order_;
    std::vector<ParcelId> ready_;
    std::size_t unfinished_ = 0;
    std::map<Abilities, std::size_t> turns_;
};

}  // namespace pdlb::core
