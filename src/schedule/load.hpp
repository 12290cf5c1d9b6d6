#pragma once

#include <cstddef>
#include <vector>

#include "schedule/task.hpp"

namespace pdlb::schedule {

/// Seconds for which some work would keep each resource fully busy. This models how tasks slow each other, for the
/// policy `auto`, the simulator and the lower bound alike.
struct Load {
    double lanes = 0;    ///< All of the device's lanes.
    double compute = 0;  ///< A GPU's processors.
    double link = 0;     ///< A GPU's link.
    double driver = 0;   ///< A GPU's driver, which takes one command at a time.
    double host = 0;     ///< The machine's cores, which all devices share.

    /// That of one task on `device`.
    static Load of(const Estimate& estimate, const Machine& machine, std::size_t device);

    Load& add(const Load& other, double times = 1);
    /// The busiest resource's seconds.
    double peak() const;
};

/// The load on every device of a machine, and when each can be expected to finish it.
class MachineLoad {
public:
    explicit MachineLoad(std::size_t devices) : devices_(devices), waits_s_(devices) {}

    void add(std::size_t device, const Load& load, double times = 1);
    /// The device can start only after this long.
    void delay(std::size_t device, double seconds) { waits_s_[device] = seconds; }
    const Load& on(std::size_t device) const { return devices_[device]; }
    double host() const { return all_.host; }

    /// Seconds until `device` is done, were `change` added to its load, and `elsewhere` to the other devices'.
    double finish_s(std::size_t device, const Load& change = {}, const Load& elsewhere = {}) const;

private:
    std::vector<Load> devices_;
    std::vector<double> waits_s_;
    Load all_;
};

}  // namespace pdlb::schedule
