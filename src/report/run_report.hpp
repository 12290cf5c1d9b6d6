#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/array.hpp"
#include "io/formats/value.hpp"
#include "io/jobfile/job_file.hpp"
#include "job/device_info.hpp"
#include "job/outcome.hpp"

namespace pdlb::report {

struct JobReport {
    std::string name;
    std::vector<io::NamedValue> params;
    /// Its device and predictions are by position in `RunReport::devices`. Its times count from the first submission.
    Outcome outcome;
    std::vector<io::NamedArray> values;
    unsigned attempts = 0;  ///< How often it was started in this run.
    /// In a cluster: the node where it ended, how often it changed nodes, and the position of that node's first device,
    /// from which its predictions then count.
    std::optional<std::uint32_t> node;
    unsigned moves = 0;
    std::size_t first_predicted = 0;
    std::shared_ptr<const io::FileCommand> command;  ///< Null for a job of kernels.

    /// Of a job that has not ended.
    static JobReport of(const io::JobEntry& entry) { return {.name = entry.name, .command = entry.command}; }

    /// Whether it has a start and an end in this run, real or planned.
    bool has_times() const { return outcome.device && outcome.status != Status::resumed; }
    bool succeeded() const { return is_success(outcome.status); }
    bool went_wrong() const { return outcome.status == Status::failed || outcome.status == Status::timeout; }
    /// On the device where it ran.
    std::optional<double> predicted_s() const;
};

/// One rank of a cluster.
struct NodeReport {
    struct Battery {
        double first_charge = 0;  ///< From 0 to 1.
        double charge = 0;
        double uptime_s = 0;  ///< Infinite unless it is discharging.
    };

    std::string host;
    std::size_t cores = 0;
    double speed = 0;
    std::size_t first_device = 0;  ///< Its devices stand together in `RunReport::devices`.
    std::size_t devices = 0;
    std::size_t messages = 0;  ///< That it sent to share load.
    bool is_retired = false;
    std::optional<Battery> battery;
};

/// What a summary needs of jobs that were done, and had nothing else to tell.
struct FoldedJobs {
    struct Device {
        std::size_t jobs = 0;
        std::size_t stolen = 0;
        std::vector<std::pair<double, double>> intervals;
    };

    std::size_t count = 0;
    std::vector<Device> devices;
};

struct RunReport {
    std::string policy;
    bool dry_run = false;
    std::vector<DeviceInfo> devices;
    std::vector<JobReport> jobs;
    double process_s = 0;                         ///< The whole command's time.
    unsigned restarts = 0;                        ///< Of the process that runs the pool.
    std::string title;                            ///< The job file's name.
    std::vector<std::optional<double>> energy_j;  ///< By device, as far as it goes; none where it is unknown.
    std::string sharing;                          ///< This and the nodes are empty unless it ran on a cluster.
    std::vector<NodeReport> nodes;
    /// A long run that needs only a summary keeps few jobs in `jobs`. It folds early ones, and has yet to list late
    /// ones.
    FoldedJobs folded;
    std::size_t unlisted = 0;

    std::size_t job_count() const { return folded.count + jobs.size() + unlisted; }
    /// By its position in the run. It must be listed, and come after all that were given to `fold`.
    JobReport& job(std::size_t position) { return jobs.at(position - folded.count); }
    const JobReport& job(std::size_t position) const { return jobs.at(position - folded.count); }
    /// Folds what it can of the jobs from one position up to another, which have ended.
    void fold(std::size_t first, std::size_t end);
    std::optional<double> energy_of(std::size_t device) const {
        return device < energy_j.size() ? energy_j[device] : std::nullopt;
    }
};

/// What follows from a run's jobs.
struct RunFigures {
    struct Device {
        double busy_s = 0;  ///< The union of its lanes.
        std::size_t jobs = 0;
        std::size_t stolen = 0;
    };

    struct Node {
        std::size_t jobs = 0;
        std::size_t moved = 0;  ///< Of those, the ones that came from another node.
    };

    explicit RunFigures(const RunReport& report);

    double makespan_s = 0;
    double throughput_jobs_per_s = 0;  ///< Of the jobs done, or planned, in this run.
    double utilization = 0;            ///< The least busy device's busy time over the makespan.
    std::vector<Device> devices;
    std::vector<Node> nodes;
};

/// Where and when a job ran: its parts, or else the whole of it. None if it never started.
std::vector<PartRun> runs_of(const Outcome& outcome);
/// The time that at least one of the intervals covers. Each is a start and an end.
double union_length(std::vector<std::pair<double, double>> intervals);

/// Empty unless it is a command that has started.
std::string_view route_name(const Outcome& outcome);
/// As a POSIX shell would read them back.
std::string format_words(const std::vector<std::string>& words);

std::string_view basis_name(Estimate::Basis basis);

/// The values as nested lists. Those that are not finite, which JSON lacks, are "nan", "inf" and "-inf".
std::string format_values(const io::NamedArray& array);
/// As many of them as fit a line.
std::string format_first_values(const io::NamedArray& array);

/// The first line of an error, and the first of a compiler's errors or the last line of a command's stderr if that
/// follows.
std::string gist_of(const std::string& error);

}  // namespace pdlb::report
