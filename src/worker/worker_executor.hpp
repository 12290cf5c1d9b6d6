#pragma once

#include <list>
#include <set>
#include <thread>

#include "runtime/job_tracker.hpp"
#include "worker/client_copier.hpp"
#include "worker/command/command_runner.hpp"
#include "worker/inbox.hpp"
#include "worker/request_writer.hpp"
#include "worker/worker_process.hpp"

namespace pdlb::worker {

/// Runs jobs in pdlb-worker processes, as the recovery policy says, so that a job which crashes or passes its timeout
/// fails alone. This process never touches OpenCL. A job must be a file job, or else have all its data in memory and no
/// `deliver`. Its host steps run here, and get no NativeHandles. Commands go to its CommandRunner instead.
///
/// It has two threads. One talks to the workers, and never waits for anything else, so timeouts hold whatever the
/// client does. The other copies results to the caller's memory and calls the jobs' owners back.
///
/// worker_executor.cpp follows the jobs, and worker_loop.cpp the processes.
class WorkerExecutor final : public runtime::Executor, runtime::JobTracker<SupervisedJob> {
public:
    /// Throws Error if pdlb-worker is missing. The worker starts in the background, and takes the jobs when it can.
    explicit WorkerExecutor(WorkerOptions options);
    /// Without `close`, it cancels all jobs and kills the workers.
    ~WorkerExecutor() override;

    /// The devices that a worker would use, found in a process of their own. Throws InputError if there are none.
    static std::vector<DeviceInfo> list_devices(const runtime::ExecutorOptions& options);

    const std::vector<DeviceInfo>& devices() override;
    bool wait_until_open() override;
    std::shared_ptr<std::byte> allocate_pinned(std::size_t size) override;
    bool may_write(const std::shared_ptr<const ProgramSource>& program, const std::string& kernel,
                   std::size_t position) override;
    bool wait_for_room(double seconds) override { return JobTracker::wait_for_room(seconds); }
    runtime::JobHandles submit(std::vector<runtime::Submission> submissions) override;
    void release(const std::vector<runtime::Release>& jobs) override;
    std::size_t cancel(const runtime::JobHandles& jobs) override;
    void cancel_all() override;
    /// No worker is left when it returns. The next job starts one.
    void abort() override;
    std::vector<bool> withdraw(const std::vector<runtime::JobHandles>& groups) override;
    void refresh_estimates() override;
    void wait_all() override { JobTracker::wait_all(); }
    void close() override;

    WorkerStatus status();
    /// Begins `close`, once no job is unfinished. The status is `closed` when the workers have gone.
    void dismiss();

private:
    struct Worker {
        Worker(const WorkerImage& image, Setup setup, WorkerId id, SharedTable& shared)
            : process(image, std::move(setup)), writer(id, shared) {}

        WorkerProcess process;
        RequestWriter writer;
        std::shared_ptr<std::byte> staging;  // Its SharedStaging, once it has made an offer.
        std::list<ClientCopier> copiers;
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
    void wake() override;
    void admit(const Jobs& jobs);
    void admit_inbox(bool may_open);
    void flush_inbox();
    void link_producers(const Jobs& jobs);
    std::optional<WorkerId> place(const Pointer& job, Jobs& reruns);
    std::optional<WorkerId> place_steps(const Pointer& job, Jobs& reruns);
    runtime::JobId replay(const std::shared_ptr<Lineage>& lineage, Jobs& reruns);
    void note_end(SupervisedJob& job);
    void release_products(Producer& producer);
    void take_ends(std::optional<WorkerId> from = std::nullopt);
    void stop_after(Status status);
    void stop_blocked_jobs();
    void complete_jobs();

    // The processes.
    std::optional<bool> ask(const ClientMessage& question);
    void run();
    void start_workers();
    void start_worker(WorkerId id);
    void send_jobs();
    void send(Worker& worker, const ClientMessage& message);
    void wait_for_events(std::unique_lock<std::mutex>& lock);
    bool listen(WorkerId id);
    void handle(WorkerId id, WorkerMessage message);
    void handle(WorkerId id, const CommandRequest& request);
    void take_copy_offer(Worker& worker);
    void take_devices_of_commands();
    void check_worker(WorkerId id);
    void check_stalls();
    bool rewind(runtime::JobId id);
    void end_worker(WorkerId id, bool is_aborted);
    void refuse(WorkerStatus::Phase phase, WorkerRefusal refusal);
    void change_phase(WorkerStatus::Phase phase);
    void wake_loop();

    const WorkerOptions options_;
    const WorkerImage image_;
    const std::shared_ptr<const Wakeup> wakeup_ = std::make_shared<Wakeup>();
    const std::shared_ptr<SharedTable> shared_ =
        std::make_shared<SharedTable>(wakeup_, options_.source != WorkerSource::any);
    device::CopyPool copy_pool_;
    Inbox inbox_;

    std::mutex asking_;              // Held around `ask`.
    std::map<Digest, bool> writes_;  // The answers of `may_write`, under that lock.

    // Under the lock.
    RecoveryPolicy policy_{options_};
    CommandRunner commands_{options_};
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
