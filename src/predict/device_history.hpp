#pragma once

#include <cstdint>
#include <optional>

#include "job/device_info.hpp"
#include "predict/history.hpp"
#include "predict/model.hpp"

namespace pdlb::predict {

/// The part of the history that is about one device and its driver. A run is stored beside what a model predicted for
/// it, so each model has runs of its own. The shipped model also takes over those of the one that it replaced.
class DeviceHistory {
public:
    DeviceHistory(History& history, const DeviceInfo& device, const Model& model);

    /// New runs are saved under it.
    std::uint64_t key() const { return key_; }
    /// `program` is as in LogKey.
    RunLog load(std::uint64_t program) const;

private:
    History& history_;
    DeviceKind kind_;
    std::uint64_t key_;
    std::optional<std::uint64_t> earlier_key_;
};

}  // namespace pdlb::predict
