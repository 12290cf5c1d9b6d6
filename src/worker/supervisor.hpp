#pragma once

#include <set>
#include <thread>

#include "runtime/job_tracker.hpp"
#include "worker/request_writer.hpp"
#include "worker/worker_process.hpp"

namespace pdlb::worker {

/// Runs jobs in worker processes, as the recovery policy says. It never touches OpenCL.
///
/// It has two threads. One talks to the workers, and never waits for anything else, so timeouts hold whatever the
/// client does. The other copies results to the caller's memory and calls the jobs' owners back.
///
/// supervisor.cpp follows the jobs, and supervisor_loop.cpp the processes.
class Supervisor final : public runtime::JobTracker<SupervisedJob> {
public:
    /// Throws Error if pdlb-worker is missing. The first worker starts in the background.
    explicit Supervisor(WorkerOptions options);
    /// Kills any workers.
    ~Supervisor();

    /// As Executor's.
    const std::vector<DeviceInfo>& devices();
    runtime::JobHandles submit(std::vector<runtime::Submission> submissions);
    void abort();
    void refresh_estimates();

    /// Starts a worker, if there is none. No answer comes if it ends first.
    std::optional<bool> ask(const ClientMessage& question);
    WorkerStatus status();
    /// With no job unfinished, tells the workers to save what they have learned and exit.
    void dismiss();
    void wait_until_closed();

private:
    struct Worker {
        Worker(const WorkerImage& image, Setup setup, WorkerId id, SharedTable& shared)
            : process(image, std::move(setup)), writer(id, shared) {}

        WorkerProcess process;
        RequestWriter writer;
        std::vector<std::size_t> device_positions;  // Among the first worker's.
        std::set<Producer*> producers;              // Whose buffers it has.
        std::vector<runtime::JobId> released_products;
        std::optional<WorkerRefusal> refusal;
        unsigned recalls_due = 0;
        bool estimates_are_due = false;
        bool is_dismissed = false;
    };

    // The jobs.
    void make_ready(const Jobs& jobs, Jobs& ending) override;
    bool can_stop(const SupervisedJob& job) const override;
    void end_early(const Pointer& job, Status status, std::string error, Jobs& ending) override;
    void recall(std::unique_lock<std::mutex>& lock, const Jobs& jobs, bool may_give_up) override;
    void link_producers(const Jobs& jobs);
    void add(const Jobs& jobs, Jobs& ending);
    std::optional<WorkerId> place(const Pointer& job, Jobs& reruns);
    void note_end(SupervisedJob& job);
    void release_products(Producer& producer);
    void take_ends(std::optional<WorkerId> from = std::nullopt);
    void stop_blocked_jobs();
    void complete_jobs();

    // The processes.
    void run();
    void start_worker();
    void send_jobs();
    void send(Worker& worker, const ClientMessage& message);
    void wait_for_events(std::unique_lock<std::mutex>& lock);
    bool listen(WorkerId id);
    void handle(WorkerId id, WorkerMessage message);
    void handle(WorkerId id, const CommandRequest& request);
    void check_worker(WorkerId id);
    void check_stalls();
    void end_worker(WorkerId id, bool is_aborted);
    void refuse(WorkerStatus::Phase phase, WorkerRefusal refusal);
    void change_phase(WorkerStatus::Phase phase);
    void wake_loop();

    const WorkerOptions options_;
    const WorkerImage image_;
    const std::shared_ptr<const Wakeup> wakeup_ = std::make_shared<Wakeup>();
    const std::shared_ptr<SharedTable> shared_ = std::make_shared<SharedTable>(wakeup_);
    device::CopyPool copy_pool_;

    std::mutex asking_;

    // Under the lock.
    RecoveryPolicy policy_{options_};
    std::map<WorkerId, Worker> workers_;
    WorkerStatus::Phase phase_ = WorkerStatus::Phase::opening;
    WorkerRefusal refusal_;
    unsigned restarts_ = 0;
    bool follows_death_ = false;         // The next worker does.
    bool waits_for_background_ = false;  // No worker can open the devices beside another.
    std::optional<WorkerId> stalled_;    // While its answer is due.
    unsigned recalls_ = 0;               // Under way for callers. No job is sent meanwhile.
    /// The worker that is asked, and the question until it has been sent.
    std::optional<std::pair<WorkerId, std::optional<ClientMessage>>> question_;
    std::optional<bool> answer_;
    bool is_polling_ = false;
    bool is_stopping_ = false;  // A job has failed, under `fail_fast`.
    bool is_aborting_ = false;
    std::optional<double> close_by_s_;
    std::condition_variable changed_;

    Jobs ended_;  // For the second thread, like the warnings.
    std::vector<std::string> warnings_;
    std::set<std::string> all_warnings_;
    std::condition_variable has_ended_;

    std::thread completer_;
    std::thread loop_;
};

}  // namespace pdlb::worker
