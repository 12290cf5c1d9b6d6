#include "frontend/offload/profile.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "device/opencl/discovery.hpp"
#include "support/files.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace pdlb::inline job {
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DeviceInfo, id, kind, name, platform, driver, compute_units, clock_mhz, lanes,
                                   memory_bytes, max_buffer_bytes, shares_host_memory, has_double)
}

namespace pdlb::offload {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(NestRecord, measured, predicted, is_predicted, command, earlier_calls,
                                                latest)

namespace {

int size_class(double estimate_ns) {
    return int(std::lround(2 * std::log2(std::max(estimate_ns, 1.0))));
}

/// Of all that decides which devices a pool would have.
Digest machine_digest(const OffloadSettings& settings) {
    Hasher hasher;
    std::array<char, 256> host{};
    gethostname(host.data(), host.size() - 1);
    hasher.add(host.data()).add(usable_cores()).add(join(settings.devices)).add(settings.memory_bytes.value_or(0));
    for (const EnvironmentVariable variable :
         {env::ocl_icd_vendors, env::ocl_icd_filenames, env::pocl_devices, env::pocl_max_pthread_count,
          env::cuda_visible_devices, env::pdlb_treat_as_gpu}) {
        const char* value = variable.find();
        hasher.add(value != nullptr ? value : "\n");
    }
    std::error_code absent;
    return hasher.add(std::filesystem::last_write_time("/etc/OpenCL/vendors", absent).time_since_epoch().count())
        .digest();
}

}  // namespace

void NestRecord::note_rate(Target target, double rate) {
    const double before = std::exchange(latest.at(std::size_t(target)), rate);
    measured.at(std::size_t(target)) = before > 0 ? std::min(before, rate) : rate;
}

Profile::Profile(const OffloadSettings& settings)
    : disk_(Home::from_environment(), "nests-1"),
      machine_(machine_digest(settings)),
      command_(digest_of(read_file("/proc/thread-self/cmdline", std::uint64_t{1} << 30U)).hex()) {
    if (const std::optional<std::string> saved = disk_.load(machine_)) {
        const auto machine = nlohmann::json::parse(*saved);
        machine.at("devices").get_to(devices_);
        machine.at("opening_s").get_to(opening_s_);
        is_opening_measured_ = true;
    }
}

Profile::Records& Profile::records_of(const std::string& nest) {
    const auto [records, is_new] = nests_.try_emplace(nest);
    const std::optional<std::string> saved = is_new ? disk_.load(key_of(nest)) : std::nullopt;
    if (saved) nlohmann::json::parse(*saved).get_to(records->second);
    return records->second;
}

NestRecord& Profile::record_of(const std::string& nest, double estimate_ns) {
    return records_of(nest)[size_class(estimate_ns)];
}

std::optional<double> Profile::original_rate(const std::string& nest, double estimate_ns) {
    constexpr int furthest_class = 8;  // Further off, the data may be in another level of the memory.
    std::optional<double> rate;
    int nearest = furthest_class + 1;
    for (const auto& [size, record] : records_of(nest)) {
        const int distance = std::abs(size - size_class(estimate_ns));
        if (record.measured[std::size_t(Target::original)] == 0 || distance >= nearest) continue;
        nearest = distance;
        rate = record.measured[std::size_t(Target::original)];
    }
    return rate;
}

std::array<bool, 4> Profile::targets_taken(const std::string& nest) {
    std::array<bool, 4> taken{};
    for (const auto& [size, record] : records_of(nest)) {
        for (std::size_t target = 0; target < taken.size(); ++target)
            taken.at(target) = taken.at(target) || record.measured.at(target) > 0;
    }
    return taken;
}

double Profile::calls_left(const NestRecord& record) const {
    return 1 + (record.command == command_ ? std::max(0.0, record.earlier_calls - record.calls) : 0);
}

// A slow start is mostly a cold one, so the figure rises only by steps.
void Profile::note_opening(double seconds) {
    opening_s_ = is_opening_measured_ ? std::min(seconds, 1.5 * opening_s_) : seconds;
    is_opening_measured_ = true;
}

void Profile::save() {
    const auto store = [&](const Digest& key, const nlohmann::json& value) {
        disk_.store(key, value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
    };
    if (!devices_.empty()) store(machine_, {{"devices", devices_}, {"opening_s", opening_s_}});
    for (auto& [nest, records] : nests_) {
        for (auto& [size, record] : records) {
            if (record.calls == 0) continue;
            record.command = command_;
            record.earlier_calls = record.calls;
        }
        store(key_of(nest), records);
    }
}

}  // namespace pdlb::offload
