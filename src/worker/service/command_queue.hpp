#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "schedule/scheduler.hpp"
#include "worker/service/command_history.hpp"

namespace pdlb::worker::service {

/// A command's number within its service. It is never zero.
using Ticket = std::uint64_t;

/// Names a device from one run to the next.
std::uint64_t device_key(const DeviceInfo& device);
/// Where a command that has not been seen does best, of those that are `allowed`: any GPU, or else the largest CPU.
std::vector<bool> usual_devices(const std::vector<DeviceInfo>& devices, std::vector<bool> allowed);

/// Says when and where commands start. The scheduler places them, as it does jobs of kernels, and this adds what their
/// processes take: the running ones never need more cores or host memory than there are, unless one runs alone. It is a
/// state machine, with no thread, clock or OpenCL.
class CommandQueue {
public:
    /// Throws InputError for a wrong policy.
    CommandQueue(const schedule::Machine& machine, std::string policy, std::uint64_t seed, double host_bytes,
                 CommandHistory& history);

    /// Each must allow some device.
    void add(std::vector<std::pair<Ticket, Request>> commands, double now_s);
    /// Those that are to start now. If `is_short_of_memory`, none starts beside another.
    std::vector<Start> take(double now_s, bool is_short_of_memory = false);
    /// For one that waits or runs.
    void remove(Ticket ticket);
    /// Predicts the waiting commands of a family anew.
    void revise(std::uint64_t family, double now_s);
    /// Places commands on a simulated clock, and starts none.
    Plan plan(const std::vector<Request>& requests);

    const Request& request_of(Ticket ticket) const { return commands_.at(ticket).request; }
    bool has_waiting() const { return commands_.size() > running_; }
    std::size_t running() const { return running_; }
    /// Where it runs, or else in whose run queue it waits.
    std::size_t device_of(Ticket ticket) const;
    /// By device.
    std::vector<bool> allowed_for(const Request& request) const;

private:
    struct Entry {
        Request request;
        Demand demand;
        std::vector<std::optional<Estimate>> estimates;
        std::optional<Start> start;  // Once it has left its run queue.
        bool has_lane = false;
        bool is_running = false;
    };

    schedule::Task predict(Ticket ticket, Entry& entry);
    std::optional<Ticket> choose(double now_s);

    const std::string policy_;
    const std::uint64_t seed_;
    const double host_bytes_;
    CommandHistory& history_;
    schedule::Scheduler scheduler_;
    std::vector<std::uint64_t> device_keys_;
    std::vector<std::vector<bool>> lanes_in_use_;  // By device.
    std::map<Ticket, Entry> commands_;
    std::vector<Ticket> urgent_;
    std::optional<Ticket> next_;  // It waits for cores or memory, and is not overtaken.
    std::size_t running_ = 0;
    double cores_in_use_ = 0;
    double host_bytes_in_use_ = 0;
};

}  // namespace pdlb::worker::service
