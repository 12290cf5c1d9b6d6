#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "frontend/offload/settings.hpp"
#include "job/device_info.hpp"
#include "support/home.hpp"

namespace pdlb::offload {

/// Seconds over the compiler's estimate for the original loops.
using Rates = ByTarget<double>;

struct Prediction {
    Rates usual;  ///< Zero for an unavailable target.
    Rates kept;   ///< Likewise, for a call whose large inputs are as an earlier call found them.
    Rates held;   ///< For a call whose large arrays all stay on the GPU. Zero for the other targets.
};

/// What is known of one nest at about one size.
struct NestRecord {
    Rates measured;  ///< Zero if never.
    Prediction predicted;
    bool is_predicted = false;  ///< If not, `predicted` holds guesses, or nothing.
    std::string command;        ///< The digest of the command line that made `earlier_calls`.
    double earlier_calls = 0;
    double calls = 0;  ///< In this process.
    Rates latest;      ///< The last rate that was noted.
    Rates held;        ///< As `measured`, for calls that leave their arrays on the GPU, with what that costs later.

    /// A slow call counts only once it is repeated, since a target that loses is not timed again.
    void note_rate(Target target, double rate);
    /// OpenMP's threads can take a hundred times as long for several calls in a row, as when two start on one core. So
    /// the rate of their loops rises only by steps.
    void note_rate_of_threads(double rate);
};

/// What preparing a nest has found and done.
struct PreparedNest {
    std::map<int, Prediction> predicted;  ///< By size class.
    ByTarget<bool> is_built;              ///< Of the targets in the program's own process.
};

/// The entries of the cache that programs share with the processes that prepare their nests.
class SharedProfile {
public:
    /// `machine` is the digest of all that decides which devices a pool would have.
    SharedProfile(const std::filesystem::path& cache, const Digest& machine);

    std::vector<DeviceInfo> load_devices() const;
    void store_devices(const std::vector<DeviceInfo>& devices) const;
    PreparedNest load_prepared(const std::string& nest) const;
    /// Only while the file at `lock_path` is locked.
    void store_prepared(const std::string& nest, const PreparedNest& prepared) const;
    /// Empty if the user has no cache.
    std::filesystem::path lock_path(const std::string& nest) const;
    /// The file of each CoreClaim. Likewise.
    std::filesystem::path claims_path() const;

    const std::filesystem::path cache;
    const Digest machine;

protected:
    Digest key_of(std::string_view kind, std::string_view nest = "") const;

    const DiskCache disk_;
};

/// What earlier runs of compiled programs found on this machine, so that a choice needs no OpenCL. It is a cache.
/// The times of nests' jobs go to the pool's history, like any job's. This is kept out of that file because even a
/// program that never opens a pool reads it, and opening SQLite would delay its start and could wait for a lock.
class Profile : public SharedProfile {
public:
    explicit Profile(const OffloadSettings& settings);

    NestRecord& record_of(const std::string& nest, double estimate_ns);
    /// The original loops' rate at the nearest size that was measured.
    std::optional<double> original_rate(const std::string& nest, double estimate_ns);
    /// Whether each target's programs are in the cache: it has been prepared, or has run at some size.
    ByTarget<bool> targets_built(const std::string& nest);
    /// The calls that are likely still to come, this one included.
    double calls_left(const NestRecord& record) const;
    /// Takes in what a preparation has stored since.
    void refresh(const std::string& nest);

    /// Those with exact floats. Empty until some process has listed them, with the drivers that are installed now.
    const std::vector<DeviceInfo>& devices() const { return devices_; }
    /// Whether such a device is known, or else likely.
    bool may_have(DeviceKind kind) const;
    /// What opening the target's pool adds to a process, with closing it if that is the program's own.
    double opening_s(Target target) const;
    void note_devices(std::vector<DeviceInfo> devices);
    void note_opening(Target target, double seconds);

    void save();

private:
    struct Nest {
        std::map<int, NestRecord> records;  // By size class.
        ByTarget<bool> is_built;
    };
    Nest& nest_of(const std::string& key);

    std::string command_;
    std::vector<DeviceInfo> devices_;
    bool has_new_devices_ = false;
    bool has_gpu_files_ = false;
    std::array<double, 2> opening_s_{};  // In the program, and in a worker. Zero if never measured.
    bool has_new_opening_ = false;
    std::map<std::string, Nest> nests_;
};

}  // namespace pdlb::offload
