#pragma once

#include <poll.h>

#include <functional>
#include <map>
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
/// A worker whose job holds up others goes on in the background, beside a new one.
/// It never touches OpenCL and has no thread: its owner calls `step` until there is no work. The owner's `main` must
/// call `run_worker` when it is started with `worker_argument`.
class Supervisor {
public:
    /// The file and the report must outlive this.
    Supervisor(const JobFile& file, SupervisorOptions options, WorkerStreams streams, RunReport& report,
               JobTable::Listener on_end, Warn warn);

    /// For when the file's entries have grown.
    void note_new_entries() { table_.note_new_entries(); }
    /// For a job that was done earlier, on `device`.
    void set_resumed(JobIndex job, JobEnd result, const std::string& device);
    /// For a job that ended in another process, and that jobs here may need.
    void set_ended_elsewhere(JobEnd result);
    /// At any time; see JobTable::submit.
    void submit(std::span<const JobIndex> jobs) { table_.submit(jobs); }

    /// Tries to undo `submit` for groups of jobs that no others need. A group comes back whole, or not at all if any of
    /// it has started or ended. No other recall may begin until `take_recalled` has answered.
    void recall(std::vector<std::vector<JobIndex>> groups);
    /// The positions of the groups that have come back, once that is known.
    std::optional<std::vector<std::uint32_t>> take_recalled() { return std::exchange(recalled_, std::nullopt); }
    /// The answer comes by `take_estimates`. Nothing is asked while one is due.
    void request_estimates();
    JobEstimates take_estimates() { return std::exchange(estimates_, {}); }
    /// Lets the jobs that are running end, and starts no more.
    void stop_starting();
    void set_origin(double origin_s) { referee_.set_origin(origin_s); }

    /// True until the jobs have ended and a worker has accepted the options.
    bool has_work() const;
    /// Waits until the worker has news, a deadline or `until_s` passes, or one of `others` is ready, as their `revents`
    /// then show. Calls `on_waking`, and deals with the news. Throws InputError if the first worker refuses the options
    /// or finds no device.
    void step(std::span<pollfd> others, double until_s, const std::function<void()>& on_waking);
    void restart_clocks();

    bool is_stopping() const { return referee_.is_stopping(); }
    bool was_ever_ready() const { return referee_.was_ever_ready(); }
    /// Whether it has had to fail jobs for lack of a worker that lives.
    bool has_given_up() const { return referee_.has_given_up(); }
    bool has_ended(JobIndex job) const { return table_.has_ended(job); }
    std::vector<JobProgress> flights() const;
    /// The worker's last word on `Engine::mean_waiting_s`.
    std::optional<double> waiting_s() const { return waiting_s_; }

    /// Ends the workers at once. Jobs that have not ended stay cancelled.
    void kill();
    /// With no work left, tells the worker to save what it has learned and to go. `wait_for_exit` follows.
    void dismiss();
    void wait_for_exit(int wake);

private:
    void start_worker();
    void send(JobBatch batch);
    /// False once the worker has gone and all its messages have been heard.
    bool listen(WorkerId id = current_worker);
    void hear(WorkerMessage message, WorkerId id);
    void hear_answer(const RecallAnswer& answer, WorkerId id);
    void mind_current_worker();
    void mind_background();
    void mind_stalls();
    void end_recall(const std::vector<std::uint32_t>& given_up);
    bool has_begun(JobIndex job) const;
    WorkerExit end_worker(WorkerId id = current_worker);
    bool has_worker() const { return workers_.contains(current_worker); }
    Channel& channel(WorkerId id = current_worker) { return workers_.at(id).channel(); }
    void wait(std::span<pollfd> others, double deadline_s);

    const JobFile& file_;
    SupervisorOptions options_;
    WorkerStreams streams_;
    RunReport& report_;
    Warn warn_;
    JobTable table_;
    Referee referee_;
    std::map<WorkerId, WorkerProcess> workers_;
    std::optional<Referee::Stall> stall_;  // While its worker's answer is due.
    bool is_due_for_background_ = false;   // The current worker has answered.
    bool waits_for_background_ = false;    // No worker can open the devices beside another.
    unsigned workers_moved_ = 0;
    std::shared_ptr<const Documents> sent_documents_;  // The last that this worker got.
    std::optional<double> waiting_s_;
    std::optional<JobRecall> recall_;  // While the worker's answer is due.
    std::optional<std::vector<std::uint32_t>> recalled_;
    bool awaits_estimates_ = false;
    JobEstimates estimates_;
    unsigned workers_started_ = 0;
    std::optional<std::string> refusal_;
    std::set<std::string> warnings_;
};

/// The devices that a worker would use, found in a process of their own. Throws InputError if there are none.
std::vector<DeviceInfo> devices_of_worker(const PoolOptions& options);

}  // namespace pdlb::core
