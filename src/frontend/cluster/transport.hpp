#pragma once

#include "frontend/cluster/messages.hpp"
#include "frontend/cluster/network.hpp"
#include "support/clock.hpp"

namespace pdlb::cluster {

/// Carries messages, and keeps the run's clock. Hosts' own clocks differ, so each message has a timestamp, and a clock
/// that is behind one is advanced. No job then seems to start before one that it waited for has ended.
class Transport {
public:
    /// The run's time starts now. The network must outlive this.
    explicit Transport(Network& network) : network_(network) {}

    Network& network() { return network_; }
    schedule::NodeId rank() const { return network_.rank(); }
    /// When the run started, by `now_s`.
    double origin_s() const { return origin_s_; }
    double clock_s() const { return now_s() - origin_s_; }

    Network::SendId send(schedule::NodeId to, const MessageBody& body);
    /// To this rank too.
    void broadcast(const MessageBody& body);
    std::optional<Message> receive();
    /// MPI has nothing to sleep on, so a rank looks for messages at intervals: short ones while there is traffic.
    double pause_s() const;

private:
    Network& network_;
    double origin_s_ = now_s();
    double last_message_s_ = origin_s_;
};

}  // namespace pdlb::cluster
