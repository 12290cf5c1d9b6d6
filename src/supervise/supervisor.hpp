#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <span>
#include <string>

#include "base/warn.hpp"
#include "supervise/referee.hpp"
#include "supervise/worker_process.hpp"

namespace pdlb::core {

/// Runs a job file's jobs in a worker process, and in a new one whenever a job brings that down or must be stopped.
/// It never touches OpenCL and has no thread: its owner calls `step` until there is no work. The owner's `main` must
/// call `run_worker` when it is started with `worker_argument`.
class Supervisor {
public:
    /// The file and the report must outlive this.
    Supervisor(const JobFile& file, SupervisorOptions options, RunReport& report, JobTable::Listener on_end, Warn warn);

    /// For a job that was done earlier, on `device`.
    void set_resumed(JobIndex job, JobEnd result, const std::string& device);
    /// At any time; see JobTable::submit.
    void submit(std::span<const JobIndex> jobs) { table_.submit(jobs); }

    /// True until the jobs have ended and a worker has accepted the options.
    bool has_work() const;
    /// Waits until the worker has news, a deadline passes or `wake` is readable, and deals with it. True if `wake` is
    /// readable. Throws InputError if the first worker refuses the options or finds no device.
    bool step(int wake);
    void restart_clocks();

    /// Ends the worker at once. Jobs that have not ended stay cancelled.
    void kill();
    /// With no work left, tells the worker to save what it has learned and to go. `wait_for_exit` follows.
    void dismiss();
    void wait_for_exit(int wake);

private:
    void start_worker();
    /// False once the worker has gone and all its messages have been heard.
    bool listen();
    void hear(WorkerMessage message);
    WorkerExit end_worker();

    const JobFile& file_;
    SupervisorOptions options_;
    RunReport& report_;
    Warn warn_;
    JobTable table_;
    Referee referee_;
    std::optional<WorkerProcess> worker_;
    unsigned workers_started_ = 0;
    std::optional<std::string> refusal_;
    std::set<std::string> warnings_;
};

}  // namespace pdlb::core
