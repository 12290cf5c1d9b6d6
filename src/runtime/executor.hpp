#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "job/device_info.hpp"
#include "job/job.hpp"
#include "runtime/job_handle.hpp"
#include "support/warn.hpp"

namespace pdlb::io {
struct FileJob;
}

namespace pdlb::runtime {

struct CommandJob;

/// Whether each launch is proven to stay within its buffers, or else guarded.
enum class Guards : std::uint8_t {
    off,             ///< Only for kernels that pdlb has written.
    where_possible,  ///< A kernel that cannot be guarded runs as it is, with a warning.
    required,        ///< Its job fails instead, and `Outcome::is_unguardable` is set.
};

struct ExecutorOptions {
    std::vector<std::string> devices;  ///< Ids, "cpu" or "gpu". Empty for all.
    std::string policy = "auto";
    std::uint64_t seed = 1;                   ///< For the policies that shuffle.
    std::optional<std::size_t> memory_bytes;  ///< The most job data to hold at once, on all devices together.
    std::filesystem::path model;              ///< Empty for the embedded one.
    bool learn = true;                        ///< Correct predictions by measured times.
    bool keep_history = true;                 ///< False: what is learned starts from nothing, and is not saved.
    bool paper_model = false;                 ///< Predict by the published model, for comparison.
    std::size_t max_unfinished = 65536;       ///< `wait_for_room` blocks while this many jobs are unfinished.
    /// Build programs in the background, for no job in particular. If off, a compiler's crash can be recognised by
    /// `JobStart::Phase::building`.
    bool build_ahead = true;
    /// Under the policy `auto`, count what a device's start costs: keep jobs from a slow compiler, and leave a GPU
    /// closed while the CPU can finish sooner without it.
    bool counts_starts = true;
    /// Open each GPU, needed or not. That suits a worker, whose exit is not awaited.
    bool opens_gpus_at_once = false;
    /// Give a device another lane while a job that may be endless holds up others.
    bool adds_lanes = true;
    Guards guards = Guards::where_possible;
    bool tune = true;  ///< A job is tuned only if both this and `JobSpec::tune` are true.
    Warn warn;         ///< By default, a line on stderr.
    /// Gives memory for a GPU's staging slots, or null for none. Without it, or then, they are the process's own.
    std::function<std::shared_ptr<std::byte>(std::size_t size)> staging_pages;

    bool avoids_starts() const { return counts_starts && build_ahead && policy == "auto"; }
};

struct JobStart {
    std::size_t device = 0;
    unsigned lane = 0;
    enum class Phase {
        building,   ///< The device's compiler is at work on the job's program. Left out if that is built already.
        running,    ///< The job's data is about to load, and its kernels to run.
        requeued,   ///< It has left the device without ending: the device refused it, or the worker process died.
        compiling,  ///< The job runs, but the driver is compiling one of its kernels for a first launch.
        compiled,   ///< That compile has ended. This may come on a thread of the driver's.
    } phase = Phase::running;
    bool is_split = false;  ///< The job runs in parts, and reports a start on each device.
    double predicted_s = 0;
    std::size_t memory = 0;   ///< Of its buffers.
    std::size_t kernels = 0;  ///< How many different ones it launches.
};

/// A run that a worker process makes only for its time, as pdlb-train asks. The job is not split, shares no input with
/// others, and checks and saves nothing.
enum class TimedRun : std::uint8_t {
    none,
    loading,    ///< It loads from its sources.
    borrowing,  ///< Its data is first put in the worker's memory, so that it runs as it would in its caller's process.
    again,      ///< Likewise, and the last such run was of the same job, whose memory serves again.
};

/// A job and its callbacks. The callbacks come on the executor's threads, or on the one that cancels. They must not
/// throw, or wait for other jobs.
struct Submission {
    JobSpec job;
    /// Jobs that must be done first, including those that publish what it reads. If one is not, this one is skipped.
    JobHandles after;
    /// Likewise, by position among the earlier jobs of the same call to `submit`.
    std::vector<std::size_t> after_in_batch;
    /// It must not call the executor. It is also called if the job runs again for buffers that died with a worker.
    std::function<void(const JobStart&)> on_start;
    /// Called exactly once, with no lock held, before the jobs that follow it start and before any wait for it returns.
    std::function<void(const Outcome&)> on_finish;
    /// Set for a job of a job file, which is built in the process that runs it. `job` then has only a name and a
    /// timeout.
    std::shared_ptr<io::FileJob> file_job;
    /// Set for a command, which only a WorkerExecutor can run. Of `job`, only the name, `device`, `timeout_s` and
    /// `tune` count. `on_start` comes just before each attempt, and `requeued` between two.
    std::shared_ptr<CommandJob> command;
    std::shared_ptr<void> owned;  ///< It is kept until the job has ended.
    bool feeds_history = true;    ///< Whether later predictions may learn from its times.
    /// Its launches are timed even where that holds it up behind other jobs, and teaches little.
    bool wants_kernel_times = false;
    /// Its owner times it as a whole, so on a GPU its launches need not be timed if it is known to be brief.
    bool is_timed_by_owner = false;
    double stopped_after_s = 0;  ///< In a worker: the timeout that its client enforces. Zero for none.
    bool is_held = false;        ///< It does not start until `Executor::release` lets it.
    TimedRun timed_run = TimedRun::none;

    // For the parts that a split job is cut into.
    bool is_part = false;
    /// By device, in place of the job's program, with null for a device that is not to run it.
    std::vector<std::shared_ptr<const ProgramSource>> device_programs;
};

/// The end of a held job's wait.
struct Release {
    JobHandle job;
    std::string why_skipped;  ///< Empty if it is to run.
};

/// Predicts, schedules and runs jobs. Every front end goes through this. `LocalExecutor` runs them in this process, and
/// `WorkerExecutor` in a worker process, which is started again after a crash. Every method is safe from any thread.
class Executor {
public:
    virtual ~Executor() = default;

    /// The devices in use; outcomes refer to them by position. Throws InputError for a wrong option, and Error if the
    /// machine has no OpenCL device.
    virtual const std::vector<DeviceInfo>& devices() = 0;
    /// Returns once every device has opened and pinned its memory, which jobs would otherwise wait for. False if one
    /// could not be opened.
    virtual bool wait_until_open() = 0;
    /// Zeroed host memory that a GPU reads and writes directly, where that is possible. It may outlive the executor.
    virtual std::shared_ptr<std::byte> allocate_pinned(std::size_t size) = 0;
    /// False only if the kernel surely never writes through that parameter. It waits for the program's analysis.
    virtual bool may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                           std::size_t position) = 0;

    /// Blocks while `max_unfinished` jobs are unfinished, except on the executor's own threads. False if `seconds` pass
    /// first.
    virtual bool wait_for_room(double seconds) = 0;
    /// Jobs submitted together are placed together. Whatever is wrong with one job fails that job; nothing is thrown.
    virtual JobHandles submit(std::vector<Submission> jobs) = 0;
    /// Once for each job that `is_held`. It does nothing to a job that has ended meanwhile.
    virtual void release(const std::vector<Release>& jobs) = 0;

    /// Cancels those of the jobs that have not started, and returns their number.
    virtual std::size_t cancel(const JobHandles& jobs) = 0;
    /// Cancels every job that has not started.
    virtual void cancel_all() = 0;
    /// As `cancel_all`, and where running jobs can be stopped, cancels those too.
    virtual void abort() = 0;
    /// Takes back each group of jobs as if it had never been submitted, unless one of them has started or ended. Their
    /// callbacks are not called. No job outside its group may follow one. Returns which groups were taken back.
    virtual std::vector<bool> withdraw(const std::vector<JobHandles>& groups) = 0;
    /// Updates `SubmittedJob::estimate_s` of the jobs that wait for their turn, now or soon.
    virtual void refresh_estimates() = 0;

    virtual void wait_all() = 0;
    /// Waits for all jobs and saves what was learned. Nothing may be submitted afterwards.
    virtual void close() = 0;
};

/// `options`, with a `warn` if they had none.
ExecutorOptions with_defaults(ExecutorOptions options);

/// Exempts the calling thread from `wait_for_room`. It is for the threads that complete jobs.
void mark_executor_thread();
bool is_executor_thread();

}  // namespace pdlb::runtime
