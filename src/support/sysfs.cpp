#include "support/sysfs.hpp"

#include <charconv>
#include <cstdint>
#include <fstream>

#include "support/settings.hpp"

namespace pdlb::inline support {

std::filesystem::path sysfs_root() {
    const char* stand_in = env::pdlb_sysfs.find();
    return stand_in != nullptr ? stand_in : "/sys";
}

std::vector<std::filesystem::path> sysfs_class(const std::string& name) {
    std::error_code missing;
    return {std::filesystem::directory_iterator(sysfs_root() / "class" / name, missing),
            std::filesystem::directory_iterator()};
}

std::string sysfs_text(const std::filesystem::path& file) {
    std::string line;
    std::getline(std::ifstream(file), line);
    return line;
}

std::optional<double> sysfs_number(const std::filesystem::path& file) {
    const std::string text = sysfs_text(file);
    std::uint64_t number = 0;
    const bool is_number = std::from_chars(text.data(), text.data() + text.size(), number).ec == std::errc();
    return is_number ? std::optional(double(number)) : std::nullopt;
}

}  // namespace pdlb::inline support
