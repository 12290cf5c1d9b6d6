#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace pdlb::run {

/// A job file, to be kept in `folder`, with one job for each kernel of `source`. Types come from the signatures; sizes
/// and values are guesses. Throws InputError if the source cannot be read or compiled, or has no kernel that a job can
/// launch.
std::string starting_job_file(const std::filesystem::path& source, const std::filesystem::path& folder);

/// The JSON Schema of the job file.
std::string_view job_file_schema();

}  // namespace pdlb::run
