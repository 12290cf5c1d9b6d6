#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "schedule/run_queues.hpp"

namespace pdlb::schedule {

/// Decides which deque a task waits in, in what order, and who may steal it.
class Policy {
public:
    virtual ~Policy() = default;

    /// Puts each of `tasks`, which are in order of arrival, into a deque. It may rearrange the others as well.
    virtual void place(RunQueues& queues, std::span<QueuedTask* const> tasks, double now_s) = 0;
    /// The task that a free worker thread of `device` should run, if any. When nothing runs, some device must get one.
    virtual QueuedTask* choose(const RunQueues& queues, std::size_t device, double now_s) const = 0;
    /// `device` has run tasks with `memory` bytes of data in `seconds`; with none, they failed or were refused.
    virtual void note_end(RunQueues&, std::size_t /*device*/, std::size_t /*memory*/,
                          std::optional<double> /*seconds*/) {}
    /// False if the placing does not depend on the estimates.
    virtual bool uses_estimates() const { return true; }
    /// False if the deques are only the parts of one queue, so that taking from another's is no steal.
    virtual bool has_owners() const { return true; }
};

std::vector<std::string> policy_names();
/// Throws InputError for an unknown name, or one that needs a kind of device that the machine lacks.
std::unique_ptr<Policy> make_policy(std::string_view name, const Machine& machine, std::uint64_t seed);

std::unique_ptr<Policy> make_auto_policy();
std::unique_ptr<Policy> make_lead_policy(bool steals);
std::unique_ptr<Policy> make_arrival_policy(std::string selector);
std::unique_ptr<Policy> make_alternate_policy(std::uint64_t seed);
std::unique_ptr<Policy> make_input_size_policy();
std::unique_ptr<Policy> make_ratio_policy(const Machine& machine);

}  // namespace pdlb::schedule
