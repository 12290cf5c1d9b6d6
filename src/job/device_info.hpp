#pragma once

#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

namespace pdlb::inline job {

constexpr std::string_view pocl_platform = "Portable Computing Language";

/// Accelerators count as GPUs.
enum class DeviceKind { cpu, gpu };

/// A device as plain data, real or invented. Devices are known by their position in the machine's list.
struct DeviceInfo {
    std::string id;  ///< "cpu0", "gpu1".
    DeviceKind kind = DeviceKind::cpu;
    std::string name;
    std::string platform;
    std::string driver;  ///< Its version.
    unsigned compute_units = 1;
    unsigned clock_mhz = 0;
    unsigned lanes = 1;  ///< Jobs that it has in flight at once.
    std::size_t memory_bytes = 0;
    std::size_t max_buffer_bytes = 0;
    bool shares_host_memory = false;  ///< Kernels work on host memory in place.
    bool has_double = false;
    std::size_t max_image_width = 0;  ///< Zero if it has no images.
    std::size_t max_image_height = 0;
    std::string pci_address;  ///< "0000:3b:00.0"; empty if its driver gives none.
    /// Its `float` has denormals, infinities and rounding to nearest, and can have correctly rounded division.
    bool has_exact_floats = false;

    bool is_pocl_cpu() const { return kind == DeviceKind::cpu && platform == pocl_platform; }
    bool is_nvidia() const { return platform.starts_with("NVIDIA"); }
    long driver_major() const { return std::strtol(driver.c_str(), nullptr, 10); }
    /// The major version of its driver. None unless that is PoCL.
    std::optional<long> pocl_version() const {
        return platform == pocl_platform ? std::optional(driver_major()) : std::nullopt;
    }

    /// Whether `selector`, which is "cpu", "gpu", an id or empty, matches this device.
    bool matches(std::string_view selector) const {
        return selector.empty() || selector == id || selector == (kind == DeviceKind::cpu ? "cpu" : "gpu");
    }

    bool operator==(const DeviceInfo&) const = default;
};

}  // namespace pdlb::inline job
