#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <variant>

#include "runtime/job_tracker.hpp"
#include "runtime/local_job.hpp"
#include "schedule/scheduler.hpp"

namespace pdlb::runtime {

/// What a worker thread runs at once: one job, or a batch of tiny ones.
struct Batch {
    std::size_t device = 0;
    unsigned thread = 0;
    LocalJobs jobs;
};

/// A program that a device will probably need.
struct BuildOrder {
    std::weak_ptr<const ProgramSource> program;
    bool is_analyzed = false;
};

/// The device needs one more lane, since a job that has overrun keeps one.
struct LaneOrder {};
using BuilderOrder = std::variant<BuildOrder, LaneOrder>;

/// Follows each job from its submission to its end, under the executor's one lock, which covers the scheduler, the
/// dependencies and the queues on which the other threads wait. It runs nothing, and calls back with no lock held.
class Dispatcher final : public JobTracker<LocalJob> {
public:
    /// `estimate` gives a job's latest estimate on a device.
    using Estimator = std::function<Estimate(const Work&, std::size_t)>;
    Dispatcher(schedule::Machine machine, const ExecutorOptions& options, Estimator estimate);

    const schedule::Machine& machine() const { return scheduler_.machine(); }

    // For the users' threads.
    LocalJobs submit(std::vector<Submission> submissions);
    void refresh_estimates();
    /// Ends the waits of the pool's own threads. No job may be unfinished.
    void close();

    // For the admission thread. Nothing is returned once closed.
    /// New jobs; and, once more, those with a `partition`, when they are ready to run.
    LocalJobs wait_for_arrivals();
    void accept(const LocalJobs& prepared);
    /// Roughly how long the jobs that are queued or running will keep the machine busy.
    double backlog_s();
    /// For jobs that are being admitted: whether each is to end as soon as it is accepted.
    bool are_cancelled(const LocalJobs& jobs);
    /// Lets a job that has returned to admission start in parts. False if it was cancelled meanwhile, and has ended.
    bool begin_split(const std::shared_ptr<LocalJob>& job);
    /// From any thread, once the job has its outcome.
    void end_split(const std::shared_ptr<LocalJob>& job);

    // For the devices' threads. Nothing is returned once closed.
    /// Waits until the device is to be opened. False if that is never.
    bool wait_until_needed(std::size_t device);
    /// From any thread: it is to be opened now.
    void need(std::size_t device);
    void note_open(std::size_t device);
    /// Some jobs' `cold_on` has been met.
    void note_compiled();
    /// For a program that no job waits for. It is ignored unless the pool builds ahead.
    void order_build(std::size_t device, BuildOrder order);
    std::optional<BuilderOrder> wait_for_order(std::size_t device);
    /// The first of the orders that no thread has taken.
    std::vector<BuildOrder> next_builds(std::size_t device, std::size_t most);
    /// Without waiting.
    std::optional<BuildOrder> take_build(std::size_t device);
    std::optional<Batch> wait_for_batch(std::size_t device, unsigned thread);
    /// Frees the worker thread. Of its jobs, `refused` wait for another device, and `ended` have their outcomes.
    void end_batch(const Batch& batch, LocalJobs ended, const LocalJobs& refused, bool estimates_moved);
    /// The device takes no more jobs. False if that was known.
    bool lose(std::size_t device, const std::string& reason);

private:
    struct DeviceState {
        std::vector<std::condition_variable> thread_wakers;
        std::vector<unsigned> idle_threads;  // The last to fall idle is woken first: its caches are warm.
        std::optional<unsigned> watcher;     // The idle worker thread that polls for steals.
        std::condition_variable builder_waker;
        std::deque<BuildOrder> builds;
        std::set<Digest> ordered;
        bool is_needed = true;
        std::size_t added_lanes = 0;
        bool builder_is_dormant = false;  // It has stopped looking for overruns, since the pool is idle.
        std::string loss;                 // Why it is lost, if it is.
    };

    void make_ready(const LocalJobs& jobs, LocalJobs& ending) override;
    bool can_stop(const LocalJob& job) const override;
    void end_early(const std::shared_ptr<LocalJob>& job, Status status, std::string error, LocalJobs& ending) override;
    void wake() override;
    void enqueue(const LocalJobs& jobs, LocalJobs& ending);
    void build_ahead(const LocalJob& job);
    void note_work(const schedule::Task& task);
    void start_opening(std::size_t device);
    void revise();

    const bool build_ahead_;
    const bool adds_lanes_;
    Estimator estimate_;

    schedule::Scheduler scheduler_;
    std::deque<DeviceState> devices_;
    LocalJobs arrivals_;
    std::condition_variable arrived_;
    /// While a GPU is not needed: what all jobs so far take without it. None until there has been one.
    std::optional<double> work_without_gpus_s_;
    bool has_unneeded_gpu_ = false;
    bool estimates_moved_ = false;
    double next_revision_s_ = 0;
    bool is_closed_ = false;
};

}  // namespace pdlb::runtime
