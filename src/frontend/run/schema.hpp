#pragma once

#include <string_view>

namespace pdlb::run {

/// The JSON Schema of the job file.
std::string_view job_file_schema();

}  // namespace pdlb::run
