#pragma once

#include <set>
#include <unordered_map>

#include "frontend/cluster/messages.hpp"
#include "frontend/run/file_run.hpp"
#include "schedule/sharing/sharer.hpp"

namespace pdlb::cluster {

/// Keeps a rank's pool and its sharing method in step. The pool gets all the rank's job groups, so that its own policy
/// sees all that it would under pdlb-run. Those that the method gives away are recalled from the pool first, and any
/// that has started meanwhile is left out of its note.
class Migration {
public:
    /// Both must outlive this.
    Migration(schedule::Sharer& sharer, run::FileRun& pool) : sharer_(sharer), pool_(pool) {}

    void receive(GroupMessage message);
    /// For each job that the pool ends. Returns how often it changed nodes.
    unsigned note_end(io::JobIndex job);

    /// Tells the method what has started and ended, and returns the job groups that are finished.
    std::vector<schedule::GroupId> follow_pool();
    /// Lets the method decide, and gives the pool what stays. Returns what may now be sent, in order.
    std::vector<GroupMessage> settle();

private:
    struct Held {
        schedule::JobGroup group;
        Manifest manifest;
        bool is_weighed = false;  // Otherwise its work is a guess, from the mean of other jobs.
        bool is_in_pool = false;
        bool is_leaving = false;
        bool has_started = false;
    };

    double speed() const { return sharer_.node().roster()[sharer_.node().id()].speed; }
    void start(Held& held);
    void weigh(const std::vector<std::pair<io::JobIndex, double>>& estimates);
    void recall(const std::vector<schedule::Note>& notes);
    GroupMessage pack(schedule::Note note);
    void release(schedule::GroupId group);
    void submit_arrivals();

    schedule::Sharer& sharer_;
    run::FileRun& pool_;
    std::unordered_map<schedule::GroupId, Held> held_;
    std::unordered_map<io::JobIndex, schedule::GroupId> group_of_;
    std::vector<schedule::GroupId> arrivals_;  // That the pool has yet to get.
    std::set<schedule::GroupId> touched_;      // By a job's end.
    double mean_job_s_ = 0.1;
    double estimates_due_s_ = 0;
};

}  // namespace pdlb::cluster
