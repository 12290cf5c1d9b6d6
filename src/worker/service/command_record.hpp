#pragma once

#include "predict/predictor.hpp"
#include "worker/service/command_history.hpp"
#include "worker/service/worker_messages.hpp"

namespace pdlb::worker::service {

/// What all the processes of one command have done through the platform.
class CommandRecord {
public:
    /// A process has taken this route.
    void note_route(Route route) { route_ = std::max(route_.value_or(route), route); }
    void note_executable(const std::string& path);
    void add(Usage usage);

    const Usage& usage() const { return usage_; }
    bool has_used_opencl() const { return route_.has_value(); }
    Report report(RequestId id) const;
    /// Without its times on the devices.
    Demand demand(const Ended& end) const;
    /// Teaches `predictor` its launches' times on `device`, and gives its time on each of `devices`.
    std::vector<std::pair<std::uint64_t, Estimate>> predict(predict::Predictor& predictor, const CommandKey& key,
                                                            const std::vector<DeviceInfo>& devices, std::size_t device,
                                                            bool was_contended) const;

private:
    std::optional<Route> route_;
    Usage usage_;
    std::vector<std::string> executables_;
};

}  // namespace pdlb::worker::service
