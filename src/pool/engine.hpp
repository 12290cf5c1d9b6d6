#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/warn.hpp"
#include "job/device_info.hpp"
#include "job/job.hpp"
#include "job/outcome.hpp"

namespace pdlb::core {

struct EngineOptions {
    std::vector<std::string> devices;  ///< Ids, "cpu" or "gpu". Empty for all.
    std::string policy = "auto";
    std::uint64_t seed = 1;                   ///< For the policies that shuffle.
    std::optional<std::size_t> memory_bytes;  ///< The most job data to hold at once, on all devices together.
    std::filesystem::path model;              ///< Empty for the embedded one.
    bool learn = true;                        ///< Correct predictions by measured times.
    bool keep_history = true;                 ///< False: what is learned starts from nothing, and is not saved.
    bool paper_model = false;                 ///< Predict by the published model, for comparison.
    std::size_t max_unfinished = 65536;       ///< `submit` blocks while this many jobs are unfinished.
    /// Keep the handler by which PoCL lets a kernel survive an integer division by zero. It hides the host's too.
    bool keep_driver_fpe_handler = false;
    /// Build programs in the background, for no job in particular. Off, a compiler that crashes can be told from
    /// `JobStart::Phase::building`.
    bool build_ahead = true;
    /// Give a device another lane while a job that may be endless holds up others.
    bool adds_lanes = true;
    Warn warn;  ///< By default, a line on stderr.
};

/// A submitted job, as the engine knows it. Once the job has ended it holds the outcome and none of the job's data.
class Ticket;

struct JobStart {
    std::size_t device = 0;
    unsigned lane = 0;
    enum class Phase {
        building,   ///< The device's compiler is at work on the job's program. Left out if that is built already.
        running,    ///< The job's data is about to load, and its kernels to run.
        refused,    ///< The device cannot take the job after all, and it waits for another.
        compiling,  ///< The job runs, but the driver is compiling one of its kernels for a first launch.
        compiled,   ///< That compile has ended. This may come on a thread of the driver's.
    } phase = Phase::running;
    bool is_split = false;  ///< The job runs in parts, and tells of each device that joins in.
    double predicted_s = 0;
    std::size_t memory = 0;  ///< Of its buffers.
};

/// A job, and who is to hear of it. The callbacks come on the engine's threads, or on the one that cancels, with no
/// lock held, and must not throw or wait for other jobs.
struct Submission {
    JobSpec job;
    /// Jobs that must be done first, including those that publish what it reads. If one is not, this one is skipped.
    std::vector<std::shared_ptr<Ticket>> after;
    /// Likewise, by position among the earlier jobs of the same call to `submit`.
    std::vector<std::size_t> after_in_batch;
    std::function<void(const JobStart&)> on_start;
    /// Called exactly once, before the jobs that follow it start and before any wait for it returns.
    std::function<void(const Outcome&)> on_finish;
    /// By device, in place of the job's program, with null for a device that is not to run it. Usually empty.
    std::vector<std::shared_ptr<const ProgramSource>> device_programs;
    bool teaches = true;   ///< Whether later predictions may learn from its times.
    bool is_part = false;  ///< Of a job that has started, and so is past cancelling.
    bool is_held = false;  ///< It does not start until `Engine::release` lets it.
};

/// The end of a held job's wait.
struct Release {
    std::shared_ptr<Ticket> ticket;
    std::string why_skipped;  ///< Empty if it is to run.
};

/// The pool itself: predicts, schedules and runs jobs on worker threads. Every method is safe from any thread.
class Engine {
public:
    /// Throws InputError for a wrong option, and Error if the machine has no OpenCL device.
    /// The devices open in the background.
    explicit Engine(EngineOptions options);
    /// Waits for all jobs.
    ~Engine();

    /// The machine's usable devices, without opening any.
    static std::vector<DeviceInfo> list_devices();
    /// The devices in use; outcomes refer to them by position.
    const std::vector<DeviceInfo>& devices() const;
    /// Returns once every device has opened and pinned its memory, which jobs would otherwise wait for. False if one
    /// could not be opened.
    bool wait_until_open();

    /// Zeroed host memory that the first GPU with memory of its own reads and writes directly; ordinary memory if there
    /// is none. It may outlive the engine. Throws Error.
    std::shared_ptr<std::byte> allocate_pinned(std::size_t size);

    /// Jobs submitted together are placed together. Whatever is wrong with one job fails that job; nothing is thrown.
    std::vector<std::shared_ptr<Ticket>> submit(std::vector<Submission> jobs);
    /// The two halves of `submit`, for a caller that submits under a lock of its own. Only the first blocks.
    void wait_for_room();
    std::vector<std::shared_ptr<Ticket>> submit_now(std::vector<Submission> jobs);
    /// Once for each job that `is_held`. It does nothing to a job that has ended meanwhile.
    void release(const std::vector<Release>& jobs);
    /// False only if the kernel surely never writes through that parameter. It waits for the program's analysis.
    bool may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                   std::size_t position);
    /// For a program that has search folders: every path at which a header, or the lack of one, decides what a device
    /// compiles. None if that is not known. It waits for the program's analysis.
    std::optional<HeaderPaths> header_paths(const std::shared_ptr<const ProgramSource>& program);
    /// True if the job had not started, and now never will.
    bool cancel(const std::shared_ptr<Ticket>& ticket);
    /// Takes back all these jobs as if they had never come, or none if any has started or ended. Their owners hear no
    /// more of them. No other job may follow them.
    bool withdraw(const std::vector<std::shared_ptr<Ticket>>& tickets);
    /// Cancels every job that has not started.
    void cancel_all();
    void wait_all();
    /// The mean `Outcome::pooled_s` of the jobs that wait for their turn; none if none does. It visits them all.
    std::optional<double> mean_waiting_s();
    /// The `Outcome::pooled_s` of each of these jobs, or none unless it has been predicted and waits for its turn.
    std::vector<std::optional<double>> waiting_s(const std::vector<std::shared_ptr<Ticket>>& tickets);
    /// Frees the device memory that is kept only for later jobs to reuse.
    void free_spare_memory();
    /// Waits for all jobs and saves what was learned. The process may then exit without waiting for the devices to
    /// close, or to finish opening. Nothing may be submitted afterwards.
    void retire();

    /// Predicts and places jobs, and runs none. Each outcome is `planned`, with its device and its times from zero on
    /// a simulated clock, or else `failed` or `skipped`. Only `job` and `after_in_batch` are looked at.
    std::vector<Outcome> plan(std::vector<Submission> jobs);
    /// Likewise for the devices of an earlier engine, without OpenCL.
    static std::vector<Outcome> plan_for(const std::vector<DeviceInfo>& devices, const EngineOptions& options,
                                         std::vector<Submission> jobs);

private:
    class State;
    std::unique_ptr<State> state_;
};

/// Blocks until the job has ended. Tickets outlive their engine.
const Outcome& wait_for(const Ticket& ticket);
bool has_ended(const Ticket& ticket);

}  // namespace pdlb::core
