#include "simulate/simulator.hpp"

#include <algorithm>

#include <stdexcept>
#include <utility>

#include "schedule/scheduler.hpp"

namespace pdlb::core {
namespace {

class Simulation {
public:
    Simulation(const Machine& machine, const std::string& policy, const std::vector<SimulatedJob>& jobs,
               std::uint64_t seed)
        : scheduler_(machine, policy, seed), jobs_(jobs), runs_(jobs.size()), followers_(jobs.size()) {
        for (std::size_t device = 0; device < machine.devices.size(); ++device) {
            for (unsigned lane = 0; lane < machine.devices[device].lanes; ++lane) lanes_.push_back({device, lane});
        }
        for (std::size_t job = 0; job < jobs.size(); ++job) {
            unmet_.push_back(jobs[job].after.size());
            for (const std::size_t earlier : jobs[job].after) followers_.at(earlier).push_back(job);
            if (unmet_.back() == 0) release(job);
        }
    }

    std::vector<SimulatedRun> run() {
        while (done_ < jobs_.size()) {
            scheduler_.add(std::exchange(ready_, {}), now_s_);
            while (fill_a_lane()) continue;
            advance();
        }
        return std::move(runs_);
    }

private:
    struct Lane {
        std::size_t device = 0;
        unsigned number = 0;
        std::vector<Assignment> jobs;
        double alone_s = 0;  // What its jobs would take on an idle machine.
        double left_s = 0;   // Of that time.
        Load load;
    };

    void release(std::size_t job) {
        ready_.push_back(jobs_[job].predicted);
        ready_.back().id = job;
    }

    bool fill_a_lane() {
        for (Lane& lane : lanes_) {
            if (!lane.jobs.empty()) continue;
            lane = {lane.device, lane.number, scheduler_.take(lane.device, lane.number, now_s_)};
            for (const auto& [id, stolen] : lane.jobs) {
                const SimulatedJob& job = jobs_[id];
                const Estimate& actual =
                    (job.actual.empty() ? job.predicted.estimates : job.actual)[lane.device].value();
                lane.left_s = lane.alone_s += actual.total_s();
                lane.load.add(Load::of(actual, scheduler_.machine(), lane.device));
                runs_[id] = {lane.device, lane.number, stolen, now_s_};
            }
            if (!lane.jobs.empty()) return true;
        }
        return false;
    }

    /// Moves the clock to the next moment at which a lane finishes.
    void advance() {
        MachineLoad pressure(scheduler_.machine().devices.size());
        for (const Lane& lane : lanes_) {
            if (lane.alone_s > 0) pressure.add(lane.device, lane.load, 1 / lane.alone_s);
        }
        const auto slowdown = [&](const Lane& lane) {
            const auto share = [](double asked, double everyones) { return asked > 0 ? everyones : 1; };
            const Load& on_device = pressure.on(lane.device);
            return std::max({1.0, share(lane.load.compute, on_device.compute), share(lane.load.link, on_device.link),
                             share(lane.load.driver, on_device.driver), share(lane.load.host, pressure.host())});
        };
        std::optional<double> step_s;
        for (const Lane& lane : lanes_) {
            const double until_done_s = lane.left_s * slowdown(lane);
            if (!lane.jobs.empty() && (!step_s || until_done_s < *step_s)) step_s = until_done_s;
        }
        if (!step_s) throw std::logic_error("the policy leaves every lane idle while jobs wait");
        now_s_ += *step_s;
        for (Lane& lane : lanes_) {
            if (lane.jobs.empty()) continue;
            if (lane.left_s * slowdown(lane) <= *step_s) {
                finish(lane);
            } else {
                lane.left_s -= *step_s / slowdown(lane);
            }
        }
    }

    void finish(Lane& lane) {
        scheduler_.finish(lane.device, lane.number);
        for (const Assignment& job : lane.jobs) {
            runs_[job.task].end_s = now_s_;
            ++done_;
            for (const std::size_t follower : followers_[job.task]) {
                if (--unmet_[follower] == 0) release(follower);
            }
        }
        lane = {lane.device, lane.number};
    }

    Scheduler scheduler_;
    const std::vector<SimulatedJob>& jobs_;
    std::vector<SimulatedRun> runs_;
    std::vector<std::vector<std::size_t>> followers_;
    std::vector<std::size_t> unmet_;
    std::vector<Task> ready_;
    std::vector<Lane> lanes_;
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
                                   const std::vector<SimulatedJob>& jobs, std::uint64_t seed) {
    return Simulation(machine, policy, jobs, seed).run();
}

}  // namespace pdlb::core
