#pragma once

#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <variant>

#include "pool/job_tracker.hpp"
#include "pool/ticket.hpp"
#include "schedule/scheduler.hpp"

namespace pdlb::core {

/// What a seat runs at once: one job, or a batch of tiny ones.
struct Shift {
    std::size_t device = 0;
    unsigned seat = 0;
    Tickets tickets;
};

/// A program that a device will probably need.
struct BuildOrder {
    std::weak_ptr<const ProgramSource> program;
    bool is_analyzed = false;
};

/// The device needs one more lane, since a job that has overrun keeps one.
struct LaneOrder {};
using BuilderOrder = std::variant<BuildOrder, LaneOrder>;

/// Follows each job from its submission to its end, and is the pool's one lock: it holds the scheduler, the
/// dependencies and the queues on which the other threads wait. It runs nothing, and calls back with no lock held.
class Dispatcher final : public JobTracker<Ticket> {
public:
    /// `estimate` gives a job's latest estimate on a device.
    using Estimator = std::function<Estimate(const Forecast&, std::size_t)>;
    Dispatcher(Machine machine, const ExecutorOptions& options, Estimator estimate);

    const Machine& machine() const { return scheduler_.machine(); }

    // For the users' threads.
    Tickets submit(std::vector<Submission> jobs);
    void refresh_estimates();
    /// Ends the waits of the pool's own threads. No job may be unfinished.
    void close();

    // For the intake's thread. Nothing is returned once closed.
    /// New jobs; and, once more, those with a `division`, when they are ready to run.
    Tickets wait_for_arrivals();
    void accept(const Tickets& prepared);
    /// Roughly how long the jobs that are queued or running will keep the machine busy.
    double work_in_hand_s();
    /// Lets a job that has come again start in parts. False, and it has ended, if it was cancelled meanwhile.
    bool begin_split(const std::shared_ptr<Ticket>& ticket);
    /// From any thread, once the job has its outcome.
    void end_split(const std::shared_ptr<Ticket>& ticket);

    // For the devices' threads. Nothing is returned once closed.
    void note_open(std::size_t device);
    /// For a program that no job waits for. It is ignored unless the pool builds ahead.
    void order_build(std::size_t device, BuildOrder order);
    std::optional<BuilderOrder> wait_for_order(std::size_t device);
    std::optional<Shift> wait_for_shift(std::size_t device, unsigned seat);
    /// Frees the seat. Of its tickets, `refused` wait for another device, and `ended` have their outcomes.
    void end_shift(const Shift& shift, Tickets ended, const Tickets& refused, bool estimates_moved);
    /// The device takes no more jobs. False if that was known.
    bool lose(std::size_t device, const std::string& reason);

private:
    struct DeviceState {
        std::vector<std::condition_variable> seat_wakers;
        std::vector<unsigned> idle_seats;  // The last to fall idle is woken first: its caches are warm.
        std::optional<unsigned> watcher;   // The idle seat that looks again unasked.
        std::condition_variable builder_waker;
        std::deque<BuildOrder> builds;
        std::set<Digest> ordered;
        std::size_t added_lanes = 0;
        bool builder_is_dormant = false;  // It has stopped looking for overruns, since the pool is idle.
        std::string loss;                 // Why it is lost, if it is.
    };

    void make_ready(const Tickets& tickets, Tickets& ending) override;
    bool can_stop(const Ticket& ticket) const override;
    void end_early(const std::shared_ptr<Ticket>& ticket, Status status, std::string error, Tickets& ending) override;
    void wake() override;
    void enqueue(const Tickets& tickets, Tickets& ending);
    void build_ahead(const Ticket& ticket);
    void revise();

    const bool build_ahead_;
    const bool adds_lanes_;
    Estimator estimate_;

    Scheduler scheduler_;
    std::deque<DeviceState> devices_;
    Tickets arrivals_;
    std::condition_variable arrived_;
    bool estimates_moved_ = false;
    double next_revision_s_ = 0;
    bool is_closed_ = false;
};

}  // namespace pdlb::core
