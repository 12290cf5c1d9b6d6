#include "pool/dry_run.hpp"

#include "simulate/simulator.hpp"

namespace pdlb::core {

std::vector<Outcome> plan_jobs(std::vector<Submission> jobs, Intake& intake, const Machine& machine,
                               const EngineOptions& options) {
    Tickets tickets;
    for (Submission& job : jobs) tickets.push_back(std::make_shared<Ticket>(std::move(job), nullptr));
    intake.prepare(tickets, [](const Tickets&) {});

    std::vector<SimulatedJob> simulated;
    for (const auto& ticket : tickets) {
        Outcome& outcome = ticket->outcome;
        outcome.error = ticket->work->error;
        outcome.status = outcome.error.empty() ? Status::planned : Status::failed;
        std::vector<std::size_t> after;
        for (const std::size_t earlier : ticket->work->submission.after_in_batch) {
            const Ticket& needed = *tickets.at(earlier);
            after.push_back(needed.id);
            if (needed.outcome.status == Status::planned || outcome.status != Status::planned) continue;
            outcome.status = Status::skipped;
            outcome.error = explain_skip(needed.name, needed.outcome.status);
        }
        if (outcome.status != Status::planned) continue;
        ticket->id = simulated.size();
        simulated.push_back({.predicted = task_for(*ticket, machine), .after = std::move(after)});
    }

    const std::vector<SimulatedRun> runs = simulate(machine, options.policy, simulated, options.seed);
    std::vector<Outcome> outcomes;
    for (const auto& ticket : tickets) {
        Outcome& outcome = outcomes.emplace_back(std::move(ticket->outcome));
        if (outcome.status == Status::planned) outcome = planned_outcome(runs[ticket->id], outcome);
    }
    return outcomes;
}

}  // namespace pdlb::core
