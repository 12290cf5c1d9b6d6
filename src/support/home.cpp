#include "support/home.hpp"

#include "pdlb/error.hpp"
#include "support/files.hpp"
#include "support/settings.hpp"

namespace pdlb::inline support {
namespace {

constexpr std::uint64_t max_cache_entry_bytes = 1U << 30U;

std::filesystem::path xdg_folder(EnvironmentVariable variable, const char* below_home) {
    if (const std::filesystem::path folder = variable.value(); folder.is_absolute()) return folder / "pdlb";
    const std::filesystem::path home = env::home.value();
    return home.empty() ? home : home / below_home / "pdlb";
}

std::string checksum(const Digest& key, std::string_view contents) {
    return Hasher().add(key).add(contents).digest().hex();
}

}  // namespace

Home Home::from_environment() {
    if (const std::filesystem::path root = env::pdlb_home.value(); !root.empty()) {
        return {std::filesystem::absolute(root / "cache"), std::filesystem::absolute(root / "state")};
    }
    return {xdg_folder(env::xdg_cache_home, ".cache"), xdg_folder(env::xdg_state_home, ".local/state")};
}

DiskCache::DiskCache(const Home& home, std::string_view kind)
    : folder_(home.cache.empty() ? home.cache : home.cache / kind) {}

bool DiskCache::contains(const Digest& key) const {
    std::error_code error;
    return !folder_.empty() && std::filesystem::exists(folder_ / key.hex(), error);
}

std::optional<std::string> DiskCache::load(const Digest& key) const {
    if (folder_.empty()) return std::nullopt;
    try {
        const std::string entry = read_file(folder_ / key.hex(), max_cache_entry_bytes);
        const std::size_t line_end = entry.find('\n');
        std::string contents = entry.substr(line_end + 1);
        if (entry.substr(0, line_end) != checksum(key, contents)) return std::nullopt;
        return contents;
    } catch (const Error&) {
        return std::nullopt;
    }
}

void DiskCache::store(const Digest& key, std::string_view contents) const {
    if (folder_.empty()) return;
    try {
        write_file_atomically(folder_ / key.hex(), checksum(key, contents).append("\n").append(contents));
    } catch (const Error&) {
        // A read-only or full home costs only the time to make the entry again.
    }
}

}  // namespace pdlb::inline support
