#include "frontend/offload/settings.hpp"

#include <fmt/core.h>

#include <string_view>

#include "io/jobfile/json_value.hpp"
#include "support/log.hpp"
#include "support/settings.hpp"

namespace pdlb::offload {
namespace {

void read_config(const std::filesystem::path& path, OffloadSettings& settings) {
    io::Documents documents;
    const io::JsonValue config = io::parse_json_outline(*documents.open(path));
    config.allow_keys({"version", "devices", "memory"}, "the configuration");
    if (const io::JsonValue* version = config.find("version"); version != nullptr && version->number != 1) {
        version->place.fail("this release reads version 1: write that, or install a later release");
    }
    if (const io::JsonValue* devices = config.find("devices")) {
        for (const io::JsonValue& device : devices->one_or_many()) settings.devices.push_back(device.as_text());
        settings.is_off = settings.is_off || settings.devices.empty();
    }
    if (const io::JsonValue* memory = config.find("memory")) {
        if (!memory->is(io::JsonValue::Kind::number) || memory->number < 1 || memory->number > 0x1p62)
            memory->fail_as_not("a number of bytes");
        settings.memory_bytes = std::size_t(memory->number);
    }
}

}  // namespace

bool OffloadSettings::may_be_forced() noexcept {
    const std::string_view mode = env::pdlb_offload.value();
    return !mode.empty() && mode != "auto" && mode != "never";
}

OffloadSettings OffloadSettings::from_environment() {
    configure_log();
    OffloadSettings settings;
    const std::string_view mode = env::pdlb_offload.value();
    settings.is_off = mode == "never";
    settings.is_forced = may_be_forced();
    if (mode == "cpu") settings.wanted = Target::cpu;
    if (mode == "gpu") settings.wanted = Target::gpu;
    if (mode == "split") settings.wanted = Target::split;
    settings.wants_worker = mode == "worker";
    if (settings.is_forced && !settings.wanted && !settings.wants_worker && mode != "always") {
        throw InputError(
            fmt::format("PDLB_OFFLOAD is '{}': make it auto, never, always, cpu, gpu, split or worker", mode));
    }
    if (const std::string_view config = env::pdlb_config.value(); !config.empty()) read_config(config, settings);
    settings.load = env::pdlb_load.value();
    if (std::error_code absent; std::filesystem::equivalent(settings.load, env::pdlb_config.value(), absent))
        throw InputError(
            fmt::format("PDLB_LOAD would replace '{}', which is PDLB_CONFIG: name another file", settings.load));
    // The program may change its folder before the file is written.
    if (!settings.load.empty() && settings.load != "live") settings.load = std::filesystem::absolute(settings.load);
    return settings;
}

}  // namespace pdlb::offload
