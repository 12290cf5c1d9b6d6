#include "pool/dry_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "pool/split_choice.hpp"
#include "simulate/simulator.hpp"

namespace pdlb::core {
namespace {

/// Only a driver can tell that these are faults, since it may accept more than Clang.
void warn_of_unchecked_kernels(const Tickets& tickets, const ExecutorOptions& options) {
    std::set<std::string> told;
    for (const auto& ticket : tickets) {
        const Work& work = *ticket->work;
        for (const KernelUse& use : work.profile.kernels) {
            const auto has_it = [&](const DeviceProgram& each) { return each.analysis->find(use.kernel) != nullptr; };
            if (!work.program || std::ranges::any_of(*work.program, has_it)) continue;
            const ProgramAnalysis& analysis = *work.program->front().analysis;
            std::vector<std::string> names;
            for (const KernelAnalysis& kernel : analysis.kernels) names.push_back(kernel.signature.name);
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

std::vector<Outcome> plan_jobs(std::vector<Submission> jobs, Intake& intake, const Machine& machine,
                               const ExecutorOptions& options) {
    Tickets tickets;
    for (Submission& job : jobs) tickets.push_back(std::make_shared<Ticket>(std::move(job)));
    intake.prepare(tickets, [](const Tickets&) {});
    if (options.warn) warn_of_unchecked_kernels(tickets, options);

    double pool_s = 0;
    for (const auto& ticket : tickets) pool_s += ticket->outcome.pooled_s();
    std::vector<SimulatedJob> simulated;
    std::vector<Interval> positions(tickets.size());  // Of each job, or its parts, in `simulated`.
    for (std::size_t job = 0; job < tickets.size(); ++job) {
        Ticket& ticket = *tickets[job];
        Outcome& outcome = ticket.outcome;
        outcome.error = ticket.work->error;
        outcome.status = outcome.error.empty() ? Status::planned : Status::failed;
        std::vector<std::size_t> after;
        for (const std::size_t earlier : ticket.work->submission.after_in_batch) {
            const Ticket& needed = *tickets.at(earlier);
            for (std::size_t at = positions[earlier].begin; at < positions[earlier].end; ++at) after.push_back(at);
            if (needed.outcome.status == Status::planned || outcome.status != Status::planned) continue;
            outcome.status = Status::skipped;
            outcome.error = explain_skip(needed.name, needed.outcome.status);
        }
        if (outcome.status != Status::planned) continue;
        const std::size_t parts = ticket.work->division ? choose_parts(ticket, machine, options.policy, pool_s) : 1;
        const Task task = parts > 1 ? task_of_part(ticket, machine, parts) : task_for(ticket, machine);
        positions[job] = {simulated.size(), simulated.size() + parts};
        simulated.insert(simulated.end(), parts, {.predicted = task, .after = std::move(after)});
    }

    const std::vector<SimulatedRun> runs = simulate(machine, options.policy, simulated, options.seed);
    std::vector<Outcome> outcomes;
    for (std::size_t job = 0; job < tickets.size(); ++job) {
        Outcome& outcome = outcomes.emplace_back(std::move(tickets[job]->outcome));
        const Interval at = positions[job];
        if (at.size() == 1) outcome = planned_outcome(runs[at.begin], outcome);
        for (std::size_t index = 0; at.size() > 1 && index < at.size(); ++index) {
            const SimulatedRun& run = runs[at.begin + index];
            const Interval part = tickets[job]->work->division->part(index, at.size());
            outcome.parts.push_back({run.device, run.lane, part.begin, part.size(), run.start_s, run.end_s});
        }
        sum_up_parts(outcome);
    }
    return outcomes;
}

}  // namespace pdlb::core
