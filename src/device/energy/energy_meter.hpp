#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "job/device_info.hpp"

namespace pdlb::device {

/// Counts the energy that devices use after its construction, in any process: NVIDIA's GPUs by NVML, and the CPU's
/// packages by RAPL, in equal shares if there are several CPU devices.
class EnergyMeter {
public:
    /// RAPL's counters wrap round within minutes, so `joules` must be called at least this often.
    static constexpr double longest_unread_s = 30;

    explicit EnergyMeter(const std::vector<DeviceInfo>& devices);

    /// By device; none where there is no counter, or it could not be read.
    std::vector<std::optional<double>> joules();

private:
    struct Counter {
        std::vector<std::size_t> devices;
        std::function<std::optional<double>()> read_j;
        double range_j = 0;                       ///< Where it wraps round. Zero if it never does.
        std::optional<double> last_j = read_j();  ///< None from the first failure on.
        double total_j = 0;
    };

    std::size_t devices_;
    std::vector<Counter> counters_;
};

}  // namespace pdlb::device
