#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "job/device_info.hpp"
#include "job/machine_properties.hpp"
#include "predict/costs.hpp"
#include "predict/job_work.hpp"

// The analytic model: a time is the sum of amounts of work, each times a rate that is fitted to measurements.
// Every function here gives the same terms in the same order, whatever the work, for one kind of device.

namespace pdlb::predict {

struct Term {
    std::string_view name;
    Cost cost = Cost::compute;
    double usual_rate = 0;  ///< Seconds for each unit. A fit starts here, and stays where the data says nothing.
    double amount = 0;
};
using Terms = std::vector<Term>;

/// How fast data gets between the host's memory and a device's own, through pinned memory.
struct Link {
    double one_thread_bytes_per_s = 0;
    double all_threads_bytes_per_s = 0;

    static Link of(const MachineProperties& machine, unsigned cores);
    /// For one way, on an idle machine.
    double seconds(double bytes) const;
};

/// What the model takes from a device's data sheet.
struct Hardware {
    DeviceKind kind = DeviceKind::cpu;
    bool shares_host_memory = true;
    double units = 1;  ///< A CPU's threads; a GPU's arithmetic lanes, in units of 128.
    double ghz = 1;    ///< Always 1 for a CPU, whose driver reports the base, boost or present clock as it likes.
    std::optional<Link> link;  ///< It takes the place of the rates that were fitted to transfers.

    static Hardware of(const DeviceInfo& device);
    /// The fraction of the device, up to 1, that a launch has work for.
    double occupancy(const kernel::LaunchWork& work) const;
};

/// The cache that one work-item's far lines need to stay in, for its neighbour to reuse. A line whose step is a
/// multiple of a power of two may use only some of the cache's sets, and so counts as that many bytes.
double walk_bytes(const kernel::LaunchWork& work);

/// Of one launch.
Terms kernel_terms(const kernel::LaunchWork& work, const Hardware& hardware);
Terms gap_terms(const JobWork& job);
Terms data_terms(const JobData& data);

}  // namespace pdlb::predict
