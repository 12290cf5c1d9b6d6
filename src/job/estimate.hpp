#pragma once

namespace pdlb::inline job {

/// A job's predicted time alone on an idle device, in parts, so that the scheduler can add what jobs cost each other.
struct Estimate {
    enum class Basis {
        coarse,      ///< The kernel could not be analysed: from the launch sizes and the data alone.
        model,       ///< The forest, scaled by the device's data sheet.
        calibrated,  ///< The forest, scaled by times measured on this device.
        history,     ///< Corrected by runs of this program on this device.
    };

    double host_s = 0;    ///< A host thread loads, stages and saves the data.
    double link_s = 0;    ///< The data crosses to the device and back. It overlaps the staging.
    double launch_s = 0;  ///< Fixed costs of the job and of each launch, during which the device is free for others.
    double kernel_s = 0;  ///< Kernels, fills and copies run.
    double share = 1;     ///< The fraction of the device, up to 1, that the kernels occupy while they run.
    Basis basis = Basis::coarse;
    double coding_s = 0;  ///< One core decodes the inputs and encodes the results, while the lane serves other jobs.

    double lane_s() const { return (host_s > link_s ? host_s : link_s) + launch_s + kernel_s; }
    double total_s() const { return lane_s() + coding_s; }
};

}  // namespace pdlb::inline job
