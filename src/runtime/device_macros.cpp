#include "runtime/device_macros.hpp"

#include <chrono>

namespace pdlb::runtime {
namespace {

constexpr std::chrono::seconds longest_probe{20};

}  // namespace

DeviceMacros::DeviceMacros(const DeviceInfo& info, std::size_t device, const Home& home, MacroProbe probe)
    : compiler_(Hasher().add(info.platform).add(info.name).add(info.driver).add(info.has_double ? 1 : 0).digest()),
      device_(device),
      disk_(home, "macros-1"),
      probe_(std::move(probe)) {}

Digest DeviceMacros::key_of(const std::string& name) const {
    Hasher hasher;
    hasher.add(compiler_).add(name);
    for (const std::string& option : options_) hasher.add(option);
    return hasher.digest();
}

void DeviceMacros::ask(const std::vector<std::string>& names, const std::vector<std::string>& options) {
    options_ = options;
    MacroValues& found = found_.emplace();
    std::vector<std::string> missing;
    for (const std::string& name : names) {
        if (const std::optional<std::string> stored = disk_.load(key_of(name))) {
            found[name] = stored->starts_with('=') ? std::optional(stored->substr(1)) : std::nullopt;
        } else {
            missing.push_back(name);
        }
    }
    if (missing.empty()) return;
    is_probing_ =
        probe_ && (!running_.valid() || running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready);
    if (is_probing_) {
        running_ = std::async(std::launch::async, probe_, device_, std::move(missing), options);
    } else {
        found_.reset();
    }
}

std::optional<MacroValues> DeviceMacros::answer() {
    if (!std::exchange(is_probing_, false)) return std::move(found_);
    if (running_.wait_for(longest_probe) != std::future_status::ready) return std::nullopt;
    std::optional<MacroValues> probed = running_.get();
    if (!probed || !found_) return std::nullopt;
    for (const auto& [name, value] : *probed) disk_.store(key_of(name), value ? "=" + *value : "undefined");
    probed->merge(*found_);
    return probed;
}

}  // namespace pdlb::runtime
