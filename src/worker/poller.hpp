#pragma once

#include <poll.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "support/clock.hpp"
#include "worker/channel.hpp"

namespace pdlb::worker {

/// One round of a loop that waits for several descriptors and a time.
class Poller {
public:
    void watch(int descriptor, short events = POLLIN) { watched_.push_back({descriptor, events, 0}); }
    /// Sends what it can of the channel's queue first.
    void watch(Channel& channel) {
        channel.flush();  // If the other end has gone, the next receive shows it.
        watch(channel.descriptor(), short(channel.has_queued() ? POLLIN | POLLOUT : POLLIN));
    }
    void wake_at(double time_s) { until_s_ = std::min(until_s_, time_s); }
    double until_s() const { return until_s_; }

    void wait() {
        poll(watched_.data(), watched_.size(), int(std::clamp(std::ceil((until_s_ - now_s()) * 1e3), 0.0, 1e9)));
        std::erase_if(watched_, [](const pollfd& each) { return each.revents == 0; });
    }
    /// After the wait. A descriptor that has been opened since may be taken for one that was closed.
    bool is_ready(int descriptor) const { return std::ranges::count(watched_, descriptor, &pollfd::fd) > 0; }

private:
    std::vector<pollfd> watched_;
    double until_s_ = HUGE_VAL;
};

}  // namespace pdlb::worker
