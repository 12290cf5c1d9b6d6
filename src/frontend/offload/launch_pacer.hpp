#pragma once

#include <cstddef>
#include <map>
#include <string>

#include "job/steps.hpp"

namespace pdlb::offload {

/// OpenCL cannot stop a kernel. This cuts long launches into slices along their last dimension, and keeps the device's
/// queue short, so that a job can end soon after it is asked to.
class LaunchPacer {
public:
    /// Queues the next slice of `whole`, from its work-group `first` on. Returns how many work-groups that has.
    std::size_t launch_slice(StepRunner& runner, const Launch& whole, std::size_t first);

    static std::size_t count_groups(const Launch& launch);

    bool is_processor = false;  ///< The device is one, even if it stands in for a GPU.

private:
    std::map<std::string, double> seconds_per_item_;  // By kernel, once it has been timed.
    double queued_s_ = 0;                             // Expected of the slices since the last wait.
    std::size_t queued_slices_ = 0;
    double start_s_ = 0;
};

}  // namespace pdlb::offload
