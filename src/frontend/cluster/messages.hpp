#pragma once

#include "io/jobfile/file_job.hpp"
#include "report/progress_meter.hpp"
#include "report/run_report.hpp"
#include "schedule/sharing/note.hpp"

// All that passes between ranks during a run. They are one release of one program, so the format has no version.

namespace pdlb::cluster {

/// The rank that distributes the jobs, collects their outcomes and writes the report, besides running its share.
constexpr schedule::NodeId coordinator_rank = 0;

/// What a job's dependents must know of it once it has ended.
struct EndedNeed {
    io::JobIndex job = 0;
    Status status = Status::done;
    std::optional<Digest> identity;
};

struct EndedJob {
    io::JobIndex job = 0;
    Outcome outcome;
    io::FileResult result;
};

/// What any rank needs, beside the job file, to run a job group.
struct Manifest {
    std::vector<io::JobIndex> jobs;  ///< In the file's order.
    std::vector<EndedNeed> needs;    ///< Of other job groups, and those of its own that are resumed.
    std::vector<EndedJob> resumed;   ///< Of its own, with the products that the others may start from.
};

/// A note of the sharing method; or, from the coordinator, job groups that have become ready.
struct GroupMessage {
    bool is_new = false;
    schedule::Note note;
    std::vector<Manifest> manifests;  ///< One for each job group.
};

struct JobUpdate {
    EndedJob end;  ///< Its devices are its rank's own. It has no products and no record.
    unsigned attempts = 0;
    unsigned moves = 0;
    std::optional<Digest> identity;
};

/// To the coordinator. The jobs that are done are in their rank's journal, and on the disk.
struct StatusUpdate {
    std::vector<JobUpdate> ended;
    std::vector<schedule::GroupId> finished;
    std::vector<report::RunningJob> running;
};

/// To the coordinator, which prints it, since a launcher would mix the ranks' output. A long text comes in pieces.
struct Printed {
    std::string out;
    std::string err;
    bool is_last = true;  ///< Of one command.
};

/// From the coordinator: start no more jobs, or also kill those that run. A FinalReport answers it.
struct Stop {
    int signal = 0;
    bool kills = false;  ///< After a signal, or the loss of a rank.

    bool operator==(const Stop&) const = default;
};

/// A rank's last message to the coordinator. One with a signal or a lost rank comes unasked.
struct FinalReport {
    int signal = 0;
    unsigned restarts = 0;
    std::size_t messages = 0;
    bool is_retired = false;
    std::optional<report::NodeReport::Battery> battery;
    std::vector<std::optional<double>> energy_j;
    std::vector<schedule::NodeId> lost;  ///< The ranks that no longer answer this one.
};

/// From the coordinator: the report is written.
struct Exit {
    int status = 0;
};

using MessageBody = std::variant<GroupMessage, StatusUpdate, Stop, FinalReport, Exit, Printed>;

struct Message {
    schedule::NodeId from = 0;
    MessageBody body;
};

}  // namespace pdlb::cluster
