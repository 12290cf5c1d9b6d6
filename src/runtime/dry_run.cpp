#include "runtime/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/split_choice.hpp"
#include "schedule/simulate/simulator.hpp"
#include "support/text.hpp"

namespace pdlb::runtime {
namespace {

/// As measured with floods of tiny jobs (see docs/prediction.md).
constexpr schedule::PoolCosts pool_costs{
    .submission_s = 22e-6, .batched_cpu_launch_s = 3.2e-6, .batched_gpu_launch_s = 4e-6};

/// Only a driver can tell that these are faults, since it may accept more than Clang.
void warn_of_unchecked_kernels(const LocalJobs& jobs, const ExecutorOptions& options) {
    std::set<std::string> told;
    for (const auto& job : jobs) {
        const Work& work = *job->work;
        if (!work.profile) continue;
        for (const KernelUse& use : work.profile->kernels) {
            const auto has_it = [&](const DeviceProgram& each) { return each.analysis->find(use.kernel) != nullptr; };
            if (!work.program || std::ranges::any_of(*work.program, has_it)) continue;
            const kernel::ProgramAnalysis& analysis = *work.program->front().analysis;
            std::vector<std::string> names;
            names.reserve(analysis.kernels.size());
            for (const kernel::KernelAnalysis& kernel : analysis.kernels) names.push_back(kernel.signature.name);
            std::string reason = analysis.error;
            if (reason.empty()) {
                reason = fmt::format("it seems to have no kernel '{}'", use.kernel);
                if (!names.empty()) reason += fmt::format(": did you mean '{}'?", nearest_name(use.kernel, names));
            }
            const std::string text =
                fmt::format("{} may fail, and its arguments are not checked: {}", work.job().program->name, reason);
            if (told.insert(text).second) options.warn(text);
        }
    }
}

}  // namespace

std::vector<Outcome> plan_jobs(std::vector<Submission> submissions, Admission& admission,
                               const schedule::Machine& machine, const ExecutorOptions& options) {
    LocalJobs jobs;
    for (Submission& job : submissions) jobs.push_back(std::make_shared<LocalJob>(std::move(job)));
    admission.prepare(jobs, [](const LocalJobs&) {});
    if (options.warn) warn_of_unchecked_kernels(jobs, options);

    double pool_s = 0;
    for (const auto& job : jobs) pool_s += job->outcome.pooled_s();
    std::vector<schedule::SimulatedJob> simulated;
    std::vector<kernel::Interval> positions(jobs.size());  // Of each job, or its parts, in `simulated`.
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        LocalJob& job = *jobs[position];
        Outcome& outcome = job.outcome;
        outcome.error = job.work->error;
        outcome.status = outcome.error.empty() ? Status::planned : Status::failed;
        std::vector<std::size_t> after;
        for (const std::size_t earlier : job.work->submission.after_in_batch) {
            const LocalJob& needed = *jobs.at(earlier);
            for (std::size_t at = positions[earlier].begin; at < positions[earlier].end; ++at) after.push_back(at);
            if (needed.outcome.status == Status::planned || outcome.status != Status::planned) continue;
            outcome.status = Status::skipped;
            outcome.error = explain_skip(needed.name, needed.outcome.status);
        }
        if (outcome.status != Status::planned) continue;
        const std::size_t parts = job.work->partition ? choose_parts(job, machine, options.policy, pool_s) : 1;
        const schedule::Task task = parts > 1 ? task_of_part(job, machine, parts) : task_for(job, machine);
        positions[position] = {simulated.size(), simulated.size() + parts};
        simulated.insert(simulated.end(), parts, {.predicted = task, .after = std::move(after)});
    }

    const std::vector<schedule::SimulatedRun> runs =
        schedule::simulate(machine, options.policy, simulated, options.seed, pool_costs);
    std::vector<Outcome> outcomes;
    for (std::size_t position = 0; position < jobs.size(); ++position) {
        Outcome& outcome = outcomes.emplace_back(std::move(jobs[position]->outcome));
        const kernel::Interval at = positions[position];
        if (at.size() == 1) outcome = schedule::planned_outcome(runs[at.begin], outcome);
        for (std::size_t index = 0; at.size() > 1 && index < at.size(); ++index) {
            const schedule::SimulatedRun& run = runs[at.begin + index];
            const kernel::Interval part = jobs[position]->work->partition->part(index, at.size());
            outcome.parts.push_back({run.device, run.lane, part.begin, part.size(), run.start_s, run.end_s});
        }
        sum_up_parts(outcome);
    }
    return outcomes;
}

}  // namespace pdlb::runtime
