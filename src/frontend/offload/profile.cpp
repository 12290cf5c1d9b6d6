#include "frontend/offload/profile.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "support/driver_variables.hpp"
#include "support/files.hpp"
#include "support/host_limits.hpp"
#include "support/text.hpp"

namespace pdlb::inline job {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, id, kind, name, platform, driver, compute_units, clock_mhz, lanes,
                                   memory_bytes, max_buffer_bytes, shares_host_memory, has_double, has_exact_floats)
}

namespace pdlb::offload {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Rates, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ByTarget<bool>, values)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Prediction, usual, kept, held)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(PreparedNest, predicted, is_built)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(NestRecord, measured, predicted, is_predicted, command, earlier_calls, latest, held)

namespace {

constexpr const char* profile_folder = "nests-4";

Digest machine_digest(const OffloadSettings& settings) {
    Hasher hasher;
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    hasher.add(host.data()).add(usable_cores()).add(join(settings.devices)).add(settings.memory_bytes.value_or(0));
    add_driver_variables(hasher);
    std::error_code absent;
    return hasher.add(std::filesystem::last_write_time("/etc/OpenCL/vendors", absent).time_since_epoch().count())
        .digest();
}

/// Whether Linux has a driver for some GPU, which is far quicker to find out than what OpenCL has.
bool finds_gpu_files() {
    const auto exists = [](const char* path) { return access(path, F_OK) == 0; };
    return env::pdlb_treat_as_gpu.find() != nullptr ||
           std::ranges::any_of(std::array{"/dev/nvidiactl", "/dev/kfd", "/dev/dri", "/dev/dxg", "/dev/mali0"}, exists);
}

template <class Value>
Value load_entry(const DiskCache& disk, const Digest& key) {
    const std::optional<std::string> saved = disk.load(key);
    return saved ? nlohmann::json::parse(*saved).get<Value>() : Value{};
}

void store_entry(const DiskCache& disk, const Digest& key, const nlohmann::json& value) {
    disk.store(key, value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace

void NestRecord::note_rate(Target target, double rate) {
    const double before = std::exchange(latest[target], rate);
    measured[target] = before > 0 ? std::min(before, rate) : rate;
}

void NestRecord::note_rate_of_threads(double rate) {
    constexpr double most_rise = 1.2;
    double& known = measured[Target::original];
    known = known > 0 ? std::min(rate, most_rise * known) : rate;
}

SharedProfile::SharedProfile(const std::filesystem::path& folder, const Digest& digest)
    : cache(folder), machine(digest), disk_({.cache = folder}, profile_folder) {}

Digest SharedProfile::key_of(std::string_view kind, std::string_view nest) const {
    return Hasher().add(machine).add(kind).add(nest).digest();
}

std::vector<DeviceInfo> SharedProfile::load_devices() const {
    return load_entry<std::vector<DeviceInfo>>(disk_, key_of("devices"));
}

void SharedProfile::store_devices(const std::vector<DeviceInfo>& devices) const {
    store_entry(disk_, key_of("devices"), devices);
}

PreparedNest SharedProfile::load_prepared(const std::string& nest) const {
    return load_entry<PreparedNest>(disk_, key_of("prepared", nest));
}

void SharedProfile::store_prepared(const std::string& nest, const PreparedNest& prepared) const {
    store_entry(disk_, key_of("prepared", nest), prepared);
}

std::filesystem::path SharedProfile::lock_path(const std::string& nest) const {
    return cache.empty() ? cache : cache / profile_folder / (key_of("prepared", nest).hex() + ".lock");
}

std::filesystem::path SharedProfile::claims_path() const {
    return cache.empty() ? cache : cache / profile_folder / "cores";
}

Profile::Profile(const OffloadSettings& settings)
    : SharedProfile(Home::from_environment().cache, machine_digest(settings)),
      command_(digest_of(read_file("/proc/thread-self/cmdline", std::uint64_t{1} << 30U)).hex()),
      devices_(load_devices()),
      has_gpu_files_(devices_.empty() && finds_gpu_files()),
      opening_s_(load_entry<std::array<double, 2>>(disk_, key_of("opening"))) {}

Profile::Nest& Profile::nest_of(const std::string& key) {
    const auto [entry, is_new] = nests_.try_emplace(key);
    if (is_new) {
        entry->second.records = load_entry<std::map<int, NestRecord>>(disk_, key_of("records", key));
        refresh(key);
    }
    return entry->second;
}

void Profile::refresh(const std::string& nest) {
    Nest& known = nest_of(nest);
    const PreparedNest prepared = load_prepared(nest);
    known.is_built = prepared.is_built;
    for (const auto& [size, prediction] : prepared.predicted) {
        known.records[size].predicted = prediction;
        known.records[size].is_predicted = true;
    }
    if (devices_.empty() && !prepared.predicted.empty()) devices_ = load_devices();
}

NestRecord& Profile::record_of(const std::string& nest, double estimate_ns) {
    return nest_of(nest).records[size_class(estimate_ns)];
}

std::optional<double> Profile::original_rate(const std::string& nest, double estimate_ns) {
    constexpr int furthest_class = 8;  // Further off, the data may be in another level of the memory.
    std::optional<double> rate;
    int nearest = furthest_class + 1;
    for (const auto& [size, record] : nest_of(nest).records) {
        const int distance = std::abs(size - size_class(estimate_ns));
        if (record.measured[Target::original] == 0 || distance >= nearest) continue;
        nearest = distance;
        rate = record.measured[Target::original];
    }
    return rate;
}

ByTarget<bool> Profile::targets_built(const std::string& nest) {
    const Nest& known = nest_of(nest);
    ByTarget<bool> built = known.is_built;
    for (const auto& [size, record] : known.records) {
        for (const Target target : pooled_targets)
            built[in_program(target)] |= record.measured[target] > 0 || record.held[target] > 0;
    }
    for (const Target target : pooled_targets) built[target] = built[in_program(target)];
    return built;
}

double Profile::calls_left(const NestRecord& record) const {
    return 1 + (record.command == command_ ? std::max(0.0, record.earlier_calls - record.calls) : 0);
}

bool Profile::may_have(DeviceKind kind) const {
    if (devices_.empty()) return kind == DeviceKind::cpu || has_gpu_files_;
    return std::ranges::count(devices_, kind, &DeviceInfo::kind) > 0;
}

double Profile::opening_s(Target target) const {
    if (const double measured_s = opening_s_.at(is_in_worker(target) ? 1 : 0); measured_s > 0) return measured_s;
    const auto is_pocl = [](const DeviceInfo& device) { return device.platform == pocl_platform; };
    if (devices_.empty() ? !has_gpu_files_ : std::ranges::all_of(devices_, is_pocl)) return 0.08;
    return is_in_worker(target) ? 0.3 : 0.4;
}

void Profile::note_devices(std::vector<DeviceInfo> devices) {
    std::erase_if(devices, [](const DeviceInfo& device) { return !device.has_exact_floats; });
    has_new_devices_ |= nlohmann::json(devices) != nlohmann::json(devices_);
    devices_ = std::move(devices);
}

// A slow start is mostly a cold one, so the figure rises only by steps.
void Profile::note_opening(Target target, double seconds) {
    opening_s_.at(is_in_worker(target) ? 1 : 0) = std::min(seconds, 1.5 * opening_s(target));
    has_new_opening_ = true;
}

void Profile::save() {
    if (has_new_devices_) store_devices(devices_);
    if (has_new_opening_) store_entry(disk_, key_of("opening"), opening_s_);
    for (auto& [key, nest] : nests_) {
        for (auto& [size, record] : nest.records) {
            if (!record.is_predicted) record.predicted = {};
            if (record.calls == 0) continue;
            record.command = command_;
            record.earlier_calls = record.calls;
        }
        store_entry(disk_, key_of("records", key), nest.records);
    }
}

}  // namespace pdlb::offload
