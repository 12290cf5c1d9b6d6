#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

#include "support/digest.hpp"

namespace pdlb::inline support {

/// Where pdlb keeps things between runs: under PDLB_HOME, or else in the XDG folders.
/// Either folder may be missing or read-only, and is empty where the user has no home.
struct Home {
    std::filesystem::path cache;  ///< What can be made again.
    std::filesystem::path state;  ///< What was learned.

    static Home from_environment();
};

/// Entries on disk, named by the digest of what they were made from. Safe between threads and processes.
/// It never throws: a damaged entry is a miss, and one that cannot be written is dropped.
class DiskCache {
public:
    /// `kind` names a folder and carries the entries' format version, as in "binaries-1".
    DiskCache(const Home& home, std::string_view kind);

    /// Without reading it, so `load` may still find it damaged.
    bool contains(const Digest& key) const;
    std::optional<std::string> load(const Digest& key) const;
    void store(const Digest& key, std::string_view contents) const;

private:
    std::filesystem::path folder_;
};

}  // namespace pdlb::inline support
