#include "frontend/sim/replay.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>

#include "report/run_report.hpp"
#include "schedule/lower_bound.hpp"
#include "schedule/simulate/simulator.hpp"
#include "support/text.hpp"

namespace pdlb::sim {
namespace {

/// Devices of one kind are wrong about a job in the same way, as they would be with one model.
schedule::SimulatedJob with_noise(const schedule::Task& task, const schedule::Machine& machine, double noise,
                                  std::mt19937_64& random) {
    schedule::SimulatedJob job{task, task.estimates};
    if (noise == 0) return job;
    std::lognormal_distribution<double> error(0, noise);
    const double on_cpu = error(random);
    const double on_gpu = error(random);
    for (std::size_t device = 0; device < machine.devices.size(); ++device) {
        std::optional<Estimate>& estimate = job.predicted.estimates[device];
        if (!estimate) continue;
        estimate->kernel_s *= machine.devices[device].kind == DeviceKind::cpu ? on_cpu : on_gpu;
        estimate->basis = Estimate::Basis::calibrated;
    }
    return job;
}

report::RunFigures figures_of(const std::vector<schedule::SimulatedRun>& runs, const schedule::Machine& machine) {
    report::RunReport report{.devices = machine.devices};
    for (const schedule::SimulatedRun& run : runs) report.jobs.push_back({.outcome = schedule::planned_outcome(run)});
    return report::RunFigures(report);
}

}  // namespace

Replay replay(const Trace& trace, const ReplayOptions& options) {
    Replay result{options.sample > 0 ? options.sample : trace.tasks.size()};
    for (const DeviceInfo& device : trace.machine.devices) result.devices.push_back({device.id});
    const double weight = 1 / double(options.pools);
    for (std::size_t pool = 0; pool < options.pools; ++pool) {
        std::seed_seq seeds{options.seed, options.seed >> 32U, std::uint64_t{pool}};
        std::mt19937_64 random(seeds);
        std::vector<schedule::Task> tasks = options.sample == 0 ? trace.tasks : std::vector<schedule::Task>();
        while (tasks.size() < result.jobs) tasks.push_back(trace.tasks[random() % trace.tasks.size()]);
        std::vector<schedule::SimulatedJob> jobs;
        jobs.reserve(tasks.size());
        for (const schedule::Task& task : tasks) jobs.push_back(with_noise(task, trace.machine, options.noise, random));

        const report::RunFigures figures =
            figures_of(schedule::simulate(trace.machine, options.policy, jobs, random()), trace.machine);
        const double bound_s = schedule::makespan_lower_bound(trace.machine, tasks);
        result.makespan_s += weight * figures.makespan_s;
        result.lower_bound_s += weight * bound_s;
        result.over_lower_bound += weight * (bound_s > 0 ? figures.makespan_s / bound_s : 1);
        result.utilization += weight * figures.utilization;
        for (std::size_t device = 0; device < result.devices.size(); ++device) {
            result.devices[device].busy_s += weight * figures.devices[device].busy_s;
            result.devices[device].jobs += weight * double(figures.devices[device].jobs);
            result.devices[device].stolen += weight * double(figures.devices[device].stolen);
        }
    }
    return result;
}

std::string replay_text(const Replay& result, const ReplayOptions& options) {
    std::string text = fmt::format("Simulated: {} jobs under policy {}", result.jobs, options.policy);
    if (options.pools > 1) text += fmt::format(", the mean of {} pools", options.pools);
    text += fmt::format("\nmakespan     {}\nlower bound  {}\nratio        {:.3f}\nutilization  {:.2f}\n\n",
                        format_seconds(result.makespan_s), format_seconds(result.lower_bound_s),
                        result.over_lower_bound, result.utilization);
    text += fmt::format("{:<6} {:>9} {:>8} {:>8}\n", "device", "busy", "jobs", "stolen");
    for (const Replay::Device& device : result.devices) {
        text += fmt::format("{:<6} {:>9} {:>8.1f} {:>8.1f}\n", device.id, format_seconds(device.busy_s), device.jobs,
                            device.stolen);
    }
    return text;
}

std::string replay_json(const Replay& result, const ReplayOptions& options) {
    nlohmann::ordered_json report{{"version", 1},
                                  {"simulated", true},
                                  {"policy", options.policy},
                                  {"jobs", result.jobs},
                                  {"pools", options.pools},
                                  {"noise", options.noise},
                                  {"seed", options.seed},
                                  {"makespan_s", result.makespan_s},
                                  {"lower_bound_s", result.lower_bound_s},
                                  {"over_lower_bound", result.over_lower_bound},
                                  {"throughput_jobs_per_s", double(result.jobs) / result.makespan_s},
                                  {"utilization", result.utilization}};
    for (const Replay::Device& device : result.devices) {
        report["devices"].push_back(
            {{"id", device.id}, {"busy_s", device.busy_s}, {"jobs", device.jobs}, {"stolen", device.stolen}});
    }
    return report.dump(2) + "\n";
}

}  // namespace pdlb::sim
