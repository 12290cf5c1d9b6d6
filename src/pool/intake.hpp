#pragma once

#include <functional>
#include <span>

#include "pool/ticket.hpp"

namespace pdlb::core {

/// Gets jobs ready for the scheduler: analyses their programs, rehearses their steps, finds the devices that can take
/// them, and predicts their times. Safe from any thread.
class Intake {
public:
    Intake(const Machine& machine, const Home& home, Predictor& predictor, const MacroProbe& probe)
        : machine_(machine), catalog_(machine.devices, home, probe), predictor_(predictor) {}

    /// Fills in each ticket's work and predicted times; a job that cannot run gets `Work::error`. The tickets go to
    /// `hand_over`, in order: all together, or in parts if that would keep the first waiting long.
    void prepare(const Tickets& tickets, const std::function<void(Tickets)>& hand_over);
    /// The program as each device compiles it. It waits for the analysis.
    std::shared_ptr<const KnownProgram> know(const std::shared_ptr<const ProgramSource>& program) {
        return catalog_.find({&program, 1}).front();
    }

private:
    std::size_t analyze_some(std::span<const std::shared_ptr<Ticket>> tickets);
    void prepare_in_order(std::span<const std::shared_ptr<Ticket>> tickets,
                          const std::function<void(const std::shared_ptr<Ticket>&)>& take) const;
    void prepare_one(Ticket& ticket) const;
    std::string explain_missing(const std::string& selector) const;
    std::vector<std::size_t> check_kernels(Work& work) const;
    std::string why_not(std::size_t device, const Work& work) const;

    const Machine& machine_;
    ProgramCatalog catalog_;
    Predictor& predictor_;
};

/// The job as the scheduler is to see it, by the predictions in its outcome.
Task task_for(const Ticket& ticket, const Machine& machine);

}  // namespace pdlb::core
