#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>

namespace pdlb::io {

/// The files that a shell's pattern matches from `folder`. `**` stands for any number of folders, links to
/// folders aside. Wildcards pass over hidden files. The search ends once it has found more than `most`.
/// Each path, which is relative if the pattern is, comes with its folder below the pattern's fixed part, or ".".
std::map<std::string, std::string> find_files(const std::filesystem::path& folder, const std::string& pattern,
                                              std::size_t most);

}  // namespace pdlb::io
