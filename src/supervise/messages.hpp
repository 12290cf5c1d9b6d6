#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "job/device_info.hpp"
#include "job/outcome.hpp"
#include "jobfile/job_file.hpp"
#include "jobfile/prepared_job.hpp"
#include "supervise/fingerprint.hpp"

// All that passes between a supervisor and its worker. Both are the same executable, so the format has no version.

namespace pdlb::core {

/// A worker is its supervisor's executable with this one argument, and with its end of a socket as this descriptor.
constexpr std::string_view worker_argument = "--worker-of-supervisor";
constexpr int worker_descriptor = 3;

struct PoolOptions {
    std::vector<std::string> devices;
    std::string policy = "auto";
    std::optional<std::size_t> memory_bytes;
    std::string model;
    bool dry_run = false;
    bool fail_fast = false;
};

/// A program that a device's compiler crashed or hung on.
struct BadBuild {
    Digest program;
    std::string device;
    std::string reason;
};

/// The supervisor's first message.
struct WorkerSetup {
    PoolOptions pool;
    std::string job_file;
    std::vector<std::pair<std::string, std::string>> settings;
    std::string out;
    std::vector<BadBuild> bad_builds;
    bool is_restart = false;
    bool only_lists = false;  ///< It answers with its devices, and opens none.
    /// Another worker has the devices open, so this one refuses unless it can open them too.
    bool shares_devices = false;
};

struct JobOrder {
    struct File {
        std::string path;
        std::string name;
        std::string text;
        std::size_t stream_line = 0;
    };

    JobIndex job = 0;
    JobEntry entry;      ///< Its `needs` are only those that this worker has yet to be heard from on.
    std::string device;  ///< Where it must run this time; empty for wherever its entry allows.
    /// What it starts from that was saved earlier and must be read back, each with its position in `entry.from`.
    std::vector<std::pair<std::size_t, Product>> saved;
    std::vector<File> documents;  ///< Its entry's. Empty if they are those of the order before.
};

struct JobBatch {
    std::vector<JobOrder> orders;
    std::vector<JobIndex> ended;     ///< No later order will name these in its `needs`.
    std::vector<JobIndex> released;  ///< No later order will start from these jobs' products.
};

/// Asks for jobs back. Each group comes back whole, or not at all if any of it has started.
struct JobRecall {
    std::vector<std::vector<JobIndex>> groups;
};

/// Asks for `JobEstimates`.
struct EstimateRequest {};
/// No more jobs are to start.
struct StopOrder {};

using SupervisorMessage = std::variant<WorkerSetup, JobBatch, JobRecall, EstimateRequest, StopOrder>;

/// The answers to the setup.
struct WorkerReady {
    std::vector<DeviceInfo> devices;
};
struct WorkerRefusal {
    std::string reason;
};

struct WorkerWarning {
    std::string text;
};

/// A batch has been made into jobs, which now go to the pool.
struct BatchSubmitted {
    double at_s = 0;
};

/// Sent now and then, for the time left: `Engine::mean_waiting_s`.
struct WorkWaiting {
    double mean_s = 0;
};

/// It is in the socket before the job can bring the worker down.
struct JobProgress {
    /// A running job is `compiling` while the driver compiles for a first launch, until it has `compiled`.
    enum class Phase { building, running, refused, compiling, compiled };

    JobIndex job = 0;
    Phase phase = Phase::running;
    std::size_t device = 0;
    unsigned lane = 0;
    Digest program;
    std::size_t kernels = 0;
    bool is_split = false;  ///< It may be on other devices too.
    double predicted_s = 0;
    std::size_t memory = 0;
    double elapsed_s = 0;  ///< In this phase. The supervisor fills it in.
};

/// What a job that is done was made from, and what it left.
struct JobRecord {
    Digest recipe;
    std::vector<Fingerprint> inputs;
    std::vector<Fingerprint> outputs;
    std::vector<WatchedFile> watched;
    bool complete = false;  ///< False if one of those files could not be known, so that it cannot be resumed.
};

struct JobEnd {
    JobIndex job = 0;
    Outcome outcome;
    std::vector<NamedValue> params;
    std::vector<NamedArray> values;
    std::vector<Product> products;  ///< Without their data.
    JobRecord record;
};

struct RecallAnswer {
    std::vector<std::uint32_t> groups;  ///< The positions of those that the worker has given up.
};

/// `Outcome::pooled_s` of the jobs that wait for their turn, by what is known now.
struct JobEstimates {
    std::vector<std::pair<JobIndex, double>> seconds;
};

using WorkerMessage = std::variant<WorkerReady, WorkerRefusal, WorkerWarning, BatchSubmitted, WorkWaiting, JobProgress,
                                   JobEnd, RecallAnswer, JobEstimates>;

/// Each appends to `bytes`.
void encode_message(const SupervisorMessage& message, std::string& bytes);
void encode_message(const WorkerMessage& message, std::string& bytes);
void decode_message(std::string_view bytes, SupervisorMessage& message);
void decode_message(std::string_view bytes, WorkerMessage& message);

}  // namespace pdlb::core
