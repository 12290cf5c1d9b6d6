#pragma once

#include <set>
#include <unordered_map>

#include "cluster/letters.hpp"
#include "sharing/sharer.hpp"
#include "supervise/local_pool.hpp"

namespace pdlb::core {

/// Keeps a rank's pool and its sharing method in step. The pool gets all the rank's parcels, so that its own policy
/// sees all that it would under pdlb-run. Those that the method gives away are recalled from the pool first, and any
/// that has started meanwhile is left out of its note.
class Custody {
public:
    /// Both must outlive this.
    Custody(Sharer& sharer, LocalPool& pool) : sharer_(sharer), pool_(pool) {}

    void receive(Shipment shipment);
    /// For each job that the pool ends. Returns how often it changed nodes.
    unsigned note_end(JobIndex job);

    /// Tells the method what has started and ended, and returns the parcels that are finished.
    std::vector<ParcelId> follow_pool();
    /// Lets the method decide, and gives the pool what stays. Returns what may now be sent, in order.
    std::vector<Shipment> settle();

private:
    struct Held {
        Parcel parcel;
        Manifest manifest;
        bool is_weighed = false;  // Otherwise its work is a guess, from the mean of other jobs.
        bool is_in_pool = false;
        bool is_leaving = false;
        bool has_started = false;
    };

    double speed() const { return sharer_.node().roster()[sharer_.node().id()].speed; }
    void start(Held& held);
    void weigh(const std::vector<std::pair<JobIndex, double>>& estimates);
    void recall(const std::vector<Note>& notes);
    Shipment pack(Note note);
    void release(ParcelId parcel);
    void submit_arrivals();

    Sharer& sharer_;
    LocalPool& pool_;
    std::unordered_map<ParcelId, Held> held_;
    std::unordered_map<JobIndex, ParcelId> parcel_of_;
    std::vector<ParcelId> arrivals_;  // That the pool has yet to get.
    std::set<ParcelId> touched_;      // By a job's end.
    double mean_job_s_ = 0.1;
    double estimates_due_s_ = 0;
};

}  // namespace pdlb::core
