#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace pdlb::init {

/// What the user has said of a program.
struct Request {
    std::filesystem::path source;
    std::vector<std::string> defines;  ///< Each is NAME or NAME=VALUE.
    std::vector<std::filesystem::path> include_folders;
};

/// A job file, to be kept in `folder`, with one job for each kernel of the source. A comment marks each guess. Throws
/// InputError if the source cannot be read or compiled, or has no kernel that a job can launch.
std::string starting_job_file(const Request& request, const std::filesystem::path& folder);

}  // namespace pdlb::init
