#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace pdlb::inline support {

/// /sys, or the stand-in that PDLB_SYSFS names.
std::filesystem::path sysfs_root();
/// The folders in /sys/class/NAME; none if there is no such class.
std::vector<std::filesystem::path> sysfs_class(const std::string& name);
/// An attribute's first line; empty if it is missing or unreadable.
std::string sysfs_text(const std::filesystem::path& file);
std::optional<double> sysfs_number(const std::filesystem::path& file);

}  // namespace pdlb::inline support
