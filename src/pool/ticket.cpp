#include "pool/ticket.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace pdlb::core {

void Ticket::announce_end() {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
    ended_.notify_all();
}

const Outcome& wait_for(const Ticket& ticket) {
    std::unique_lock lock(ticket.mutex_);
    ticket.ended_.wait(lock, [&] { return ticket.has_ended_; });
    return ticket.outcome;
}

bool has_ended(const Ticket& ticket) {
    const std::lock_guard lock(ticket.mutex_);
    return ticket.has_ended_;
}

std::string explain_refusals(const std::vector<std::string>& refusals, const std::vector<DeviceInfo>& devices) {
    std::vector<std::string> lines;
    for (auto reason = refusals.begin(); reason != refusals.end(); ++reason) {
        if (reason->empty() || std::find(refusals.begin(), reason, *reason) != reason) continue;
        std::vector<std::string> ids;
        for (std::size_t device = 0; device < devices.size(); ++device) {
            if (refusals[device] == *reason) ids.push_back(devices[device].id);
        }
        lines.push_back(fmt::format("on {}: {}", join(ids), *reason));
    }
    return lines.size() == 1 ? lines.front() : "no device can take the job:\n" + join(lines, "\n");
}

std::string explain_skip(const std::string& needed_job, Status status) {
    return fmt::format("it needs job '{}', which {}{}", needed_job, status == Status::failed ? "" : "was ",
                       to_string(status));
}

}  // namespace pdlb::core
