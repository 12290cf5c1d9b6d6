#pragma once

#include "base/clock.hpp"
#include "cluster/letters.hpp"
#include "cluster/network.hpp"

namespace pdlb::core {

/// Carries letters, and keeps the run's clock. Hosts' own clocks differ, so each letter bears the time, and a clock
/// that is behind a letter is put forward: no job seems to start before one that it waited for has ended.
class Post {
public:
    /// The run's time starts now. The network must outlive this.
    explicit Post(Network& network) : network_(network) {}

    NodeId rank() const { return network_.rank(); }
    /// When the run started, by `now_s`.
    double origin_s() const { return origin_s_; }
    double clock_s() const { return now_s() - origin_s_; }

    void send(NodeId to, const LetterBody& body);
    /// To this rank too.
    void broadcast(const LetterBody& body);
    std::optional<Letter> receive();
    /// MPI has nothing to sleep on, so a rank looks for letters at intervals: short ones while there is traffic.
    double pause_s() const;

private:
    Network& network_;
    double origin_s_ = now_s();
    double last_letter_s_ = origin_s_;
};

}  // namespace pdlb::core
