#pragma once

#include "frontend/cluster/host_share.hpp"
#include "frontend/cluster/network.hpp"
#include "frontend/run/stop_signals.hpp"
#include "io/jobfile/job_file.hpp"
#include "runtime/executor.hpp"

namespace pdlb::cluster {

/// What all ranks know of one.
struct RankFacts {
    std::string host;
    Cores cores;
    std::vector<DeviceInfo> devices;
    double uptime_s = HUGE_VAL;
};

/// Some rank cannot start. Every rank throws the same one.
class BootstrapError : public InputError {
public:
    using InputError::InputError;
};

/// The ranks' start, in steps that they all take together, and all fail if one does. A signal meanwhile ends the
/// process.
class Bootstrap {
public:
    /// Both must outlive this.
    Bootstrap(Network& network, run::StopSignals& signals) : network_(network), signals_(signals) {}

    /// By rank, as of the last step.
    const std::vector<RankFacts>& ranks() const { return ranks_; }

    /// `action` may fill in this rank's facts, and may throw Error.
    void step(const std::function<void(RankFacts&)>& action);
    /// Fails, with `what` as the ranks' difference, unless they all have the same digest.
    void compare(const Digest& digest, const std::string& what);
    /// Confines this rank to its share of its host's cores, and narrows `pool` to its share of the devices.
    void share_out_hosts(runtime::ExecutorOptions& pool, bool keeps_binding);

private:
    std::vector<std::string> gather(const std::string& bytes);

    Network& network_;
    run::StopSignals& signals_;
    RankFacts own_{network_.host()};
    std::vector<RankFacts> ranks_;
};

/// The devices that jobs insist on and some rank has. Each has the bit of its position in Abilities.
std::vector<std::string> wanted_devices(const std::vector<io::JobEntry>& entries, const std::vector<RankFacts>& ranks);
schedule::Roster roster_of(const std::vector<RankFacts>& ranks, const std::vector<std::string>& wanted);
/// The ranks' devices in a row, each with its rank in its id, as in "gpu0@3".
std::vector<DeviceInfo> devices_of_cluster(const std::vector<RankFacts>& ranks);

}  // namespace pdlb::cluster
