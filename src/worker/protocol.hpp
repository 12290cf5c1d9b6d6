#pragma once

#include <sys/types.h>

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "io/jobfile/file_job.hpp"
#include "runtime/executor.hpp"
#include "worker/channel.hpp"

// All that passes between a worker and a client, over one stream socket for each client.
//
// The client says `Hello` and sends its `Setup`, and the worker answers `WorkerReady` or `WorkerRefusal`. All ids are
// the client's own, and mean nothing on another connection. When a connection closes, the worker cancels that client's
// jobs and frees its data, so a worker can serve several clients and outlive them.
//
// No job data is in any message. A message gives addresses in the client's memory, which the worker reads and writes
// directly, or has the client copy. A client sends only jobs that are ready, so a worker knows no dependencies.

namespace pdlb::worker {

/// Any change to a message, or to a struct within one, needs a new number.
constexpr std::uint32_t protocol_version = 12;

/// The descriptors that a worker is started with, after the standard streams.
constexpr int socket_descriptor = 3;
constexpr int client_memory_descriptor = 4;  ///< The client's /proc/self/mem.
constexpr int program_descriptor = 5;        ///< Its own executable.

/// In the client's memory.
using Address = std::byte*;
/// One version of some shared contents. Zero for none.
using DataId = std::uint64_t;

/// A thing that many jobs name. Its value comes only with the first.
template <class Value>
struct Cached {
    std::uintptr_t key = 0;  ///< Zero for none.
    std::optional<Value> value;
};

// From the client.

/// This and `WorkerRefusal` keep their form in every version.
struct Hello {
    std::uint32_t version = protocol_version;
    std::string release = this_release();
};

/// A program that a device's compiler crashed or hung on.
struct BadBuild {
    Digest program;
    std::string device;
    std::string reason;
};

/// What a client asks of all its jobs.
struct SessionOptions {
    bool dry_run = false;        ///< Jobs are planned, and not run.
    bool fail_fast = false;      ///< No more jobs start once one has failed.
    bool keeps_records = false;  ///< Each file job that is done gets a JobRecord.
    bool offers_copies = false;  ///< Its jobs' data lies in its memory, and it takes a `CopyOffer`.
    /// Set if the client has only a few jobs, which are all ready, and so may need no GPU. The digest identifies them
    /// across runs.
    std::optional<Digest> few_jobs;
};

struct Setup {
    pid_t client = 0;
    runtime::ExecutorOptions executor;  ///< For a worker that has not opened its devices yet.
    SessionOptions session;
    std::vector<BadBuild> bad_builds;
    /// Why it is started. Only an `ordinary` one works ahead of its jobs, which hides the cause of a crash.
    enum class Reason : std::uint8_t { ordinary, death, unguardable_job } reason = Reason::ordinary;
    bool only_lists = false;  ///< The worker answers with its devices, and opens none.
    /// Another worker has the devices open, so this one refuses unless it can open them too.
    bool shares_devices = false;
};

/// The options of a worker that stands by, which are those of a first worker unless its client changes any.
inline runtime::ExecutorOptions standby_options() {
    return {.guards = runtime::Guards::required};
}

/// Gives the client part of a buffer. When a job runs again, the bytes must have the digest that they had before, and
/// are not given again.
struct ReadCommand {
    BufferIndex buffer = 0;
    std::size_t offset = 0;
    std::size_t size = 0;
    Address to = nullptr;
    std::optional<Digest> earlier;
};

struct WriteCommand {
    BufferIndex buffer = 0;
    std::size_t offset = 0;
    std::size_t size = 0;
    Address from = nullptr;
};

/// Where the client's own code runs.
struct CallCommand {};

using Command = std::variant<Launch, FillStep, CopyStep, SwapStep, ReadCommand, WriteCommand, CallCommand>;

struct BufferRequest {
    /// The caller's memory, or else a snapshot of it at `first`. Results go to `staging` if the job reads what they
    /// would replace, and the client copies them once the job is done.
    struct Lent {
        Borrowed memory;
        Address first = nullptr;
        Address staging = nullptr;
    };
    /// Contents at `address`, of which the worker may have a copy. If that is null, only the worker has them.
    struct Shared {
        DataId id = 0;
        Address address = nullptr;
    };

    BufferSpec spec;  ///< Without its contents.
    std::variant<Filled, Lent, Shared> contents;
    Shared publish;  ///< Its final contents get this id, if any, and are copied to the address, if any.
};

/// A job that was built by calls.
struct StepJobRequest {
    std::string name;
    std::string device;
    Cached<ProgramSource> program;
    std::vector<BufferRequest> buffers;
    std::optional<Split> split;
    /// If the job is interactive, these come only from tracing, and the worker asks for the real ones as it goes.
    std::vector<Command> commands;
    bool is_interactive = false;
    bool tune = true;
    bool is_in_bounds = false;
    std::string error;  ///< Why it is to fail, if it could not be described.
};

struct FileJobRequest {
    Cached<io::JobFile> file;
    Cached<std::vector<io::Document>> documents;
    io::JobEntry entry;
    std::vector<io::FileJob::Maker> makers;  ///< With jobs' ids in place of their positions.
    Cached<ProgramSource> program;
    std::vector<io::InputFile> inputs;
};

struct JobRequest {
    runtime::JobId job = 0;
    std::variant<StepJobRequest, FileJobRequest> body;
    std::string device;                 ///< Where it must run this time; empty for wherever the job allows.
    std::vector<runtime::JobId> needs;  ///< Only in a dry run, whose jobs all come in one batch.
    bool feeds_history = true;
    bool wants_kernel_times = false;
    bool is_timed_by_owner = false;
    runtime::TimedRun timed_run = runtime::TimedRun::none;
    double timeout_s = 0;
    std::vector<std::uintptr_t> forgotten;  ///< Keys of cached things that have gone, before this job names any.
};

struct JobBatch {
    std::vector<JobRequest> jobs;
    bool has_more = false;  ///< These are to be planned together with the next message's.
};

/// The answer to a `CommandRequest`.
struct Commands {
    runtime::JobId job = 0;
    std::vector<Command> commands;
    bool is_last = false;
    std::optional<std::string> error;  ///< Of the client's code, after the last.
};

/// No later job will name these.
struct DataRelease {
    std::vector<DataId> contents;
    std::vector<runtime::JobId> products;
};

/// Asks the worker to return those of the jobs that have not started.
struct JobRecall {
    std::vector<runtime::JobId> jobs;
};

struct EstimateRequest {};
/// These two ask the worker's executor for `wait_until_open` and `may_write`.
struct OpenQuestion {};
struct WriteQuestion {
    ProgramSource program;
    std::string kernel;
    std::size_t position = 0;
};
/// No more jobs are to start.
struct StopRequest {};

using ClientMessage = std::variant<Hello, Setup, JobBatch, Commands, DataRelease, JobRecall, EstimateRequest,
                                   OpenQuestion, WriteQuestion, StopRequest>;

// From the worker.

struct WorkerRefusal {
    std::string reason;
    bool is_input_error = false;
};

struct WorkerReady {
    std::vector<DeviceInfo> devices;
};

struct WorkerWarning {
    std::string text;
};

/// It is written to the socket before the job can crash the worker.
struct JobProgress {
    runtime::JobId job = 0;
    runtime::JobStart start;
    Digest program;
};

/// An interactive job has carried out all its commands so far.
struct CommandRequest {
    runtime::JobId job = 0;
    Digest last_read;
};

/// Results that lie in a buffer's staging memory.
struct StagedRange {
    BufferIndex buffer = 0;
    std::size_t offset = 0;
    std::size_t size = 0;
};

struct JobEnd {
    runtime::JobId job = 0;
    Outcome outcome;
    io::FileResult file;
    std::vector<StagedRange> staged;
};

struct RecallAnswer {
    std::vector<runtime::JobId> jobs;
};

/// `Outcome::pooled_s` of the jobs that wait for their turn.
struct JobEstimates {
    std::vector<std::pair<runtime::JobId, double>> seconds;
};

struct Answer {
    bool is_yes = false;
};

/// It comes with two descriptors: a file of `shared_staging_bytes`, always the same, and a socket. On that the worker
/// sends a `CopyRequest` as plain bytes, and the client gives a `CopyAnswer`.
struct CopyOffer {};

/// It holds all three slots of each lane for one GPU, or one slot of each lane for four GPUs.
constexpr std::size_t shared_staging_bytes = std::size_t{192} << 20U;

/// No text has these bytes. For an instant, the client's socket may have the number of a stream that it has closed.
enum class CopyAnswer : std::uint8_t { declined = 0xFE, done = 0xFF };

struct CopyRequest {
    enum class Way : std::uint64_t { from_client, to_client } way = Way::from_client;
    Address address = nullptr;
    std::size_t offset = 0;  ///< In the file.
    std::size_t size = 0;
};

/// The last message of a worker that has saved all and closed its streams. Only its drivers' slow exit is left, which
/// its client need not wait for.
struct Farewell {
    bool must_be_reaped = false;  ///< The host reaps no orphans, so the client waits for it at its own exit.
};

using WorkerMessage = std::variant<WorkerRefusal, WorkerReady, WorkerWarning, JobProgress, CommandRequest, JobEnd,
                                   RecallAnswer, JobEstimates, Answer, Farewell, CopyOffer>;

/// Each appends to `bytes`.
void encode_message(const ClientMessage& message, std::string& bytes);
void encode_message(const WorkerMessage& message, std::string& bytes);
/// Each throws Error if the bytes are damaged.
void decode_message(std::string_view bytes, ClientMessage& message);
void decode_message(std::string_view bytes, WorkerMessage& message);

}  // namespace pdlb::worker
