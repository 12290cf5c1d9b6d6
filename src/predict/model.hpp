#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "predict/regressor.hpp"
#include "predict/terms.hpp"

namespace pdlb::predict {

/// What was fitted to the times of one device. It refers to arrays that something else owns.
struct DeviceModel {
    ByPhase<std::span<const double>> rates;  ///< Of the terms of terms.hpp.
    Regressor kernel;  ///< From launch_features, the logarithm of a kernel's time over its analytic time.
    Regressor paper;   ///< From paper_features, the logarithm of a job's seconds.
};

/// A job's time on one device, by the model and the device's data sheet.
struct ModelledJob {
    Costs costs;
    double share = 1;  ///< As in Estimate.
};

/// A CPU's model and a GPU's, read in place from the bytes of a model file. Cheap to copy.
class Model {
public:
    static Model embedded();
    /// Throws InputError for a file that is missing, damaged, foreign or from another release.
    static Model from_file(const std::filesystem::path& path);
    static Model from_parts(const DeviceModel& cpu, const DeviceModel& gpu);

    ModelledJob predict(const JobWork& job, const Hardware& hardware) const;
    double paper_seconds(const JobWork& job, DeviceKind kind) const;

    const DeviceModel& part(DeviceKind kind) const { return parts_[kind]; }
    /// The contents of its file.
    std::string_view bytes() const { return bytes_; }
    /// Differs between any two models.
    std::uint64_t checksum() const { return checksum_; }

private:
    Model() = default;
    static Model read(std::string_view bytes, bool trusted);
    bool fits_terms(bool trusted) const;
    double known_prediction() const;

    std::shared_ptr<const std::string> owner_;
    std::string_view bytes_;
    std::uint64_t checksum_ = 0;
    Keyed<DeviceKind, DeviceModel, 2> parts_;
};

/// Each term's amount times its rate.
std::vector<double> term_seconds(const Terms& terms, std::span<const double> rates);

}  // namespace pdlb::predict
