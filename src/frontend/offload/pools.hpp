#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "frontend/offload/load_log.hpp"
#include "frontend/offload/profile.hpp"
#include "worker/worker_executor.hpp"

namespace pdlb::offload {

/// For an executor in the program's process. It tunes nothing, since that would compile while the program runs.
runtime::ExecutorOptions options_in_program(const OffloadSettings& settings);
/// Starts the drivers, and narrows the options to the devices with exact floats. Throws Error if there is none.
runtime::ExecutorOptions exact_devices_of(runtime::ExecutorOptions options);
/// A job with no steps, which ends once a device is open and has built or loaded the program.
runtime::Submission loading_job(std::shared_ptr<const ProgramSource> program, std::string device);
/// What pdlb's other processes get for stderr. It is closed unless they are to log, since they may outlive the program.
int stream_for_logs();

/// A program's two executors, which are opened on demand. One is in its own process, and works on its memory in place.
/// The other has a worker, which is the resident service's or else an orphan, and can open while the program runs.
/// For one thread at a time, within `run_isolated`.
class Pools {
public:
    /// `on_opening` is called once an executor has started its threads and drivers.
    Pools(const OffloadSettings& settings, Profile& profile, LoadLog& log, std::function<void()> on_opening);

    /// Until the target could start a job of `program`, if that is built. Infinite if its pool cannot be had.
    /// The program may be null, if it has not been assembled yet.
    double opening_s(Target target, const ProgramSource* program);
    /// Whether the worker is the service's, or is likely to be.
    bool has_service();
    /// Why the pool in the program's process cannot be had, if it cannot.
    const std::string& refusal() const { return refusal_; }
    bool is_open_in_program() const { return local_ != nullptr; }

    /// Returns once the target's pool has listed its devices. It gives null if that has failed, or if the service's
    /// worker is not ready at once. `opening_s` has then risen.
    std::shared_ptr<runtime::Executor> open(Target target);
    /// Starts the target's pool, which must be open unless it is in a worker, and has it load the program.
    runtime::JobHandle load(Target target, const std::shared_ptr<const ProgramSource>& program, bool is_built);
    /// Gives up a worker that has died or could not start. True if `executor` has no worker any more.
    bool has_lost(const runtime::Executor& executor);
    /// Starts an orphan in place of a worker that has failed, and waits for it. Null if that cannot be had.
    std::shared_ptr<runtime::Executor> replace_worker();
    /// As `LocalExecutor::plan`, for the profile's devices.
    std::vector<Outcome> plan(std::vector<runtime::Submission> jobs);
    /// No call may be running.
    void close();

private:
    struct Pool {
        double started_s = 0;
        std::map<const ProgramSource*, runtime::JobHandle> loads;
        runtime::JobHandle timed_load;  // The first, if its program was built. Its end is that of the opening.
    };

    void open_in_program();
    void start_worker();
    bool await_phase(double seconds) const;
    void check_worker();
    void close_worker();
    void note_opening(Target target, double closing_s);
    Pool& pool_of(Target target) { return pools_.at(is_in_worker(target) ? 1 : 0); }

    const OffloadSettings& settings_;
    Profile& profile_;
    LoadLog& log_;
    const std::function<void()> on_opening_;
    std::array<Pool, 2> pools_;  // In the program, and in a worker.

    std::shared_ptr<runtime::LocalExecutor> local_;
    std::string refusal_;

    std::shared_ptr<worker::WorkerExecutor> worker_;
    std::shared_ptr<std::atomic<int>> phase_changes_;  // Of `worker_`, whose lock may be held while it starts.
    std::optional<bool> has_service_;
    bool may_start_orphan_ = can_start_orphans();
    bool has_worker_devices_ = false;
};

}  // namespace pdlb::offload
