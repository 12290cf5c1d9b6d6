#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

namespace pdlb::io {

struct GlobMatch {
    std::string path;  ///< Relative if the pattern is.
    std::string dir;   ///< Its folder, below the pattern's fixed part; "." if it is right there.
};

/// The files that a shell's pattern matches from `folder`, sorted. `**` stands for any number of folders, links to
/// folders aside. Wildcards pass over hidden files. The search ends once it has found more than `most`.
std::vector<GlobMatch> find_files(const std::filesystem::path& folder, const std::string& pattern, std::size_t most);

}  // namespace pdlb::io
