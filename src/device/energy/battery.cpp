#include "device/energy/battery.hpp"

#include <algorithm>

#include "support/sysfs.hpp"

namespace pdlb::device {

std::optional<BatteryReading> read_battery() {
    BatteryReading all;
    double size = 0;
    for (const std::filesystem::path& supply : sysfs_class("power_supply")) {
        // A mouse's battery has the scope "Device".
        if (sysfs_text(supply / "type") != "Battery" || sysfs_text(supply / "scope") == "Device") continue;
        const std::optional<double> percent = sysfs_number(supply / "capacity");
        if (!percent || sysfs_text(supply / "present") == "0") continue;
        const double full =
            sysfs_number(supply / "energy_full").value_or(sysfs_number(supply / "charge_full").value_or(1));
        size += full;
        all.charge += full * std::min(*percent, 100.0) / 100;
        if (sysfs_text(supply / "status") == "Discharging") all.is_discharging = true;
    }
    if (size == 0) return std::nullopt;
    all.charge /= size;
    return all;
}

}  // namespace pdlb::device
