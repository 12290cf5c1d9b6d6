#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "pool/ticket.hpp"

namespace pdlb::core {

/// Gets jobs ready for the scheduler: analyses their programs, rehearses their steps, finds the devices that can take
/// them, and predicts their times. Safe from any thread.
class Intake {
public:
    Intake(const Machine& machine, const Home& home, Predictor& predictor)
        : machine_(machine), analyzer_(home), predictor_(predictor) {}

    /// Fills in each ticket's work and predicted times; a job that cannot run gets `Work::error`. The tickets go to
    /// `hand_over`, in order: all together, or in parts if that would keep the first waiting long.
    void prepare(const Tickets& tickets, const std::function<void(Tickets)>& hand_over);
    /// False only if the program's analysis proves that the kernel never writes through that parameter.
    bool may_write(const ProgramSource& program, const std::string& kernel, std::size_t position);

private:
    std::size_t analyze_some(std::span<const std::shared_ptr<Ticket>> tickets);
    void prepare_in_order(std::span<const std::shared_ptr<Ticket>> tickets,
                          const std::function<void(const std::shared_ptr<Ticket>&)>& take) const;
    void prepare_one(Ticket& ticket) const;
    std::string explain_missing(const std::string& selector) const;
    std::string why_not(const DeviceInfo& device, const Work& work) const;

    const Machine& machine_;
    std::mutex mutex_;
    Analyzer analyzer_;
    Predictor& predictor_;
};

/// The job as the scheduler is to see it, by the predictions in its outcome.
Task task_for(const Ticket& ticket, const Machine& machine);

}  // namespace pdlb::core
