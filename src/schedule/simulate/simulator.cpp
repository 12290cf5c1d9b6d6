#include "schedule/simulate/simulator.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "schedule/scheduler.hpp"
#include "support/dependency_graph.hpp"

namespace pdlb::schedule {
namespace {

class Simulation {
public:
    Simulation(const Machine& machine, const std::string& policy, const std::vector<SimulatedJob>& jobs,
               std::uint64_t seed, const std::optional<PoolCosts>& costs)
        : scheduler_(machine, policy, seed), jobs_(jobs), costs_(costs), runs_(jobs.size()) {
        for (std::size_t device = 0; device < machine.devices.size(); ++device) {
            const bool has_coding = std::ranges::any_of(jobs, [&](const SimulatedJob& job) {
                return job.predicted.runs_on(device) && job.predicted.estimates[device]->coding_s > 0;
            });
            const unsigned workers = has_coding ? machine.worker_threads(device) : machine.devices[device].lanes;
            for (unsigned worker = 0; worker < workers; ++worker) workers_.push_back({device, worker});
        }
        for (std::size_t job = 0; job < jobs.size(); ++job) {
            for (const std::size_t earlier : jobs[job].after) graph_.add_edge(earlier, job);
        }
    }

    std::vector<SimulatedRun> run() {
        while (done_ < jobs_.size()) {
            if (arrived_ < jobs_.size() && now_s_ >= next_arrival_s()) arrive();
            scheduler_.add(std::exchange(ready_, {}), now_s_);
            while (fill_a_worker()) continue;
            advance();
        }
        return std::move(runs_);
    }

private:
    struct Worker {
        std::size_t device = 0;
        unsigned number = 0;
        std::vector<Assignment> jobs;
        double alone_s = 0;  // What its jobs would take on an idle machine.
        double left_s = 0;   // Of that time.
        double lane_s = 0;   // Likewise, all but the coding.
        Load load;
    };

    double next_arrival_s() const { return costs_ ? double(arrived_) * costs_->submission_s : 0; }

    /// A pool hands its jobs to the scheduler a block at a time.
    void arrive() {
        constexpr std::size_t block_jobs = 512;
        const std::size_t end = costs_ ? std::min(jobs_.size(), arrived_ + block_jobs) : jobs_.size();
        for (std::size_t job = std::exchange(arrived_, end); job < end; ++job) {
            if (graph_.is_ready(job)) release(job);
        }
    }

    /// What a job adds to its worker's time.
    Estimate time_of(TaskId id, const Worker& worker) const {
        const SimulatedJob& job = jobs_[id];
        Estimate time = (job.actual.empty() ? job.predicted.estimates : job.actual)[worker.device].value();
        if (!costs_ || id == worker.jobs.front().task) return time;
        const DeviceInfo& device = scheduler_.machine().devices[worker.device];
        const double launch_s = device.kind == DeviceKind::gpu ? costs_->batched_gpu_launch_s
                                                               : costs_->batched_cpu_launch_s * device.compute_units;
        time.launch_s = std::min(time.launch_s, launch_s * double(job.predicted.launches));
        return time;
    }

    void release(std::size_t job) {
        if (job >= arrived_) return;
        ready_.push_back(jobs_[job].predicted);
        ready_.back().id = job;
    }

    bool fill_a_worker() {
        for (Worker& worker : workers_) {
            if (!worker.jobs.empty()) continue;
            worker = {worker.device, worker.number, scheduler_.take(worker.device, worker.number, now_s_)};
            for (const auto& [id, stolen] : worker.jobs) {
                const Estimate actual = time_of(id, worker);
                worker.left_s = worker.alone_s += actual.total_s();
                worker.lane_s += actual.lane_s();
                worker.load.add(Load::of(actual, scheduler_.machine(), worker.device));
                runs_[id] = {worker.device, worker.number, stolen, now_s_};
            }
            if (!worker.jobs.empty()) return true;
        }
        return false;
    }

    /// Moves the clock to the next moment at which a worker thread finishes, or jobs arrive.
    void advance() {
        MachineLoad pressure(scheduler_.machine().devices.size());
        for (const Worker& worker : workers_) {
            if (worker.alone_s > 0) pressure.add(worker.device, worker.load, 1 / worker.alone_s);
        }
        const auto slowdown = [&](const Worker& worker) {
            const auto share = [](double asked, double everyones) { return asked > 0 ? everyones : 1; };
            const Load& on_device = pressure.on(worker.device);
            return std::max({1.0, share(worker.load.lanes, on_device.lanes),
                             share(worker.load.compute, on_device.compute), share(worker.load.link, on_device.link),
                             share(worker.load.driver, on_device.driver), share(worker.load.host, pressure.host())});
        };
        std::optional<double> step_s;
        if (arrived_ < jobs_.size()) step_s = std::max(0.0, next_arrival_s() - now_s_);
        for (const Worker& worker : workers_) {
            const double until_done_s = worker.left_s * slowdown(worker);
            if (!worker.jobs.empty() && (!step_s || until_done_s < *step_s)) step_s = until_done_s;
        }
        if (!step_s) throw std::logic_error("the policy leaves every worker idle while jobs wait");
        now_s_ += *step_s;
        for (Worker& worker : workers_) {
            if (worker.jobs.empty()) continue;
            if (worker.left_s * slowdown(worker) <= *step_s) {
                finish(worker);
            } else {
                worker.left_s -= *step_s / slowdown(worker);
            }
        }
    }

    void finish(Worker& worker) {
        scheduler_.finish(worker.device, worker.number, worker.lane_s);
        for (const Assignment& job : worker.jobs) {
            runs_[job.task].end_s = now_s_;
            ++done_;
            for (const std::size_t follower : graph_.finish(job.task)) release(follower);
        }
        worker = {worker.device, worker.number};
    }

    Scheduler scheduler_;
    const std::vector<SimulatedJob>& jobs_;
    const std::optional<PoolCosts> costs_;
    std::vector<SimulatedRun> runs_;
    DependencyGraph<std::size_t> graph_;
    std::vector<Task> ready_;
    std::vector<Worker> workers_;
    std::size_t arrived_ = 0;
    std::size_t done_ = 0;
    double now_s_ = 0;
};

}  // namespace

Outcome planned_outcome(const SimulatedRun& run, Outcome outcome) {
    outcome.status = Status::planned;
    outcome.device = run.device;
    outcome.lane = run.lane;
    outcome.stolen = run.stolen;
    outcome.start_s = run.start_s;
    outcome.end_s = run.end_s;
    return outcome;
}

std::vector<SimulatedRun> simulate(const Machine& machine, const std::string& policy,
                                   const std::vector<SimulatedJob>& jobs, std::uint64_t seed,
                                   const std::optional<PoolCosts>& costs) {
    return Simulation(machine, policy, jobs, seed, costs).run();
}

}  // namespace pdlb::schedule
