#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontend/offload/settings.hpp"
#include "job/device_info.hpp"
#include "support/home.hpp"

namespace pdlb::offload {

/// What is known of one nest at about one size. Rates are seconds over the compiler's estimate for the original loops.
struct NestRecord {
    std::array<double, 4> measured{};   ///< By Target; zero if never.
    std::array<double, 4> predicted{};  ///< Zero for an unavailable target.
    bool is_predicted = false;
    std::string command;  ///< The digest of the command line that made `earlier_calls`.
    double earlier_calls = 0;
    double calls = 0;                ///< In this process.
    std::array<double, 4> latest{};  ///< By Target: the last rate that was noted.

    /// A slow call counts only once it is repeated, since a target that loses is not timed again.
    void note_rate(Target target, double rate);
};

/// What earlier runs of compiled programs found on this machine, so that a choice needs no OpenCL. It is a cache.
/// The times of nests' jobs go to the pool's history, like any job's. This is kept out of that file because even a
/// program that never opens a pool reads it, and opening SQLite would delay its start and could wait for a lock.
class Profile {
public:
    explicit Profile(const OffloadSettings& settings);

    NestRecord& record_of(const std::string& nest, double estimate_ns);
    /// The original loops' rate at the nearest size that was measured.
    std::optional<double> original_rate(const std::string& nest, double estimate_ns);
    /// By Target, whether it has run at any size.
    std::array<bool, 4> targets_taken(const std::string& nest);
    /// The calls that are likely still to come, this one included.
    double calls_left(const NestRecord& record) const;

    /// Empty until a pool has been opened with the drivers that are installed now.
    const std::vector<DeviceInfo>& devices() const { return devices_; }
    /// What opening and closing a pool adds to a process.
    double opening_s() const { return opening_s_; }
    void note_devices(const std::vector<DeviceInfo>& devices) { devices_ = devices; }
    void note_opening(double seconds);

    void save();

private:
    using Records = std::map<int, NestRecord>;  // By size class.
    Records& records_of(const std::string& nest);
    Digest key_of(const std::string& nest) const { return Hasher().add(machine_).add(nest).digest(); }

    DiskCache disk_;
    Digest machine_;
    std::string command_;
    std::vector<DeviceInfo> devices_;
    double opening_s_ = 0.1;
    bool is_opening_measured_ = false;
    std::map<std::string, Records> nests_;
};

}  // namespace pdlb::offload
