#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace pdlb::inline support {

/// The absolute path at which a file is, or would be made: symbolic links are followed, even one that points at nothing
/// yet. A link to an open descriptor, such as /dev/stdout, ends at its name in /proc.
std::filesystem::path follow_links(const std::filesystem::path& path);
/// The descriptor of this process that a result of `follow_links` names, if it names one.
std::optional<int> descriptor_named(const std::filesystem::path& followed);

/// Equal for all names of one file, whether they differ in spelling, by a symbolic link or by a hard link.
struct FileIdentity {
    std::uint64_t device = 0;
    std::uint64_t inode = 0;
    std::string path;  ///< In place of the numbers, for a file that does not exist yet.

    /// None for a device or a pipe, which many may share.
    static std::optional<FileIdentity> of(const std::filesystem::path& path);
    auto operator<=>(const FileIdentity&) const = default;
};

/// As FileIdentity::of, and faster for many files in few folders.
class FileIdentifier {
public:
    std::optional<FileIdentity> of(const std::filesystem::path& path);

private:
    std::unordered_map<std::string, std::filesystem::path> folders_;  // With their links followed.
};

/// Throws InputError if one of a command's `outputs` is the same file as another, or as one of its `inputs`. Empty
/// paths are passed over.
void check_outputs(const std::vector<std::filesystem::path>& outputs, const std::vector<std::filesystem::path>& inputs);

}  // namespace pdlb::inline support
