#pragma once

#include <sys/stat.h>

#include <cstdint>
#include <filesystem>
#include <string>

namespace pdlb::io {

/// What the file system says of a file. While it stays the same, so do the contents.
struct FileStamp {
    std::uint64_t size = 0;
    std::int64_t modified_ns = 0;
    std::int64_t changed_ns = 0;  ///< Moves even when a tool puts `modified_ns` back, but also with the permissions.
    std::uint64_t inode = 0;      ///< Tells apart files that were made in one tick of the clock.

    /// Throws Error if there is no regular file at `path`.
    static FileStamp of(const std::filesystem::path& path);
    static FileStamp of(const struct stat& status);
    bool operator==(const FileStamp&) const = default;
};

struct StampedFile {
    std::string path;
    FileStamp stamp;
};

/// For an input whose stamp has moved since its job was made.
[[noreturn]] void refuse_changed(const std::filesystem::path& path);

}  // namespace pdlb::io
