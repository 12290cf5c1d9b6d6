#pragma once

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "job/device_info.hpp"
#include "job/outcome.hpp"
#include "predict/job_work.hpp"

namespace pdlb::train {

/// One job, alone on one device. In a CSV file it is a row for each of its kernels.
struct Measurement {
    std::string suite;  ///< The name of its job file, without the extension.
    std::string job;
    DeviceInfo device;
    /// True: its data was in host memory, as a library user's is. False: it loaded its data from its sources.
    bool borrowed = true;
    predict::JobWork work;
    Timing timing;  ///< Its kernels are those of `work`, in order.

    /// The job's name without its last "-size".
    std::string program() const { return job.substr(0, job.rfind('-')); }
};

enum class FeatureColumns { read, ignore };

/// Throws InputError, naming the row and the column.
std::vector<Measurement> read_measurements(const std::filesystem::path& path,
                                           FeatureColumns features = FeatureColumns::read);
std::string measurement_header();
std::string format_measurement(const Measurement& measurement);

/// Those on the device of this kind that has most.
std::vector<const Measurement*> on_main_device(std::span<const Measurement> measurements, DeviceKind kind);

}  // namespace pdlb::train
