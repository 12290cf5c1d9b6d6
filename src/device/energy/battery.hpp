#pragma once

#include <optional>

namespace pdlb::device {

struct BatteryReading {
    double charge = 0;  ///< From 0 to 1.
    bool is_discharging = false;
};

/// All the batteries that power this machine, as one. None if it has none.
std::optional<BatteryReading> read_battery();

}  // namespace pdlb::device
