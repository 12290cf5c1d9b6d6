#pragma once

#include <string>

namespace pdlb::worker::service {

/// The file of pdlb's OpenCL platform. Throws Error.
std::string find_platform_library();
/// A folder, below the private one, in which the OpenCL loader finds that `library` alone. Throws Error.
std::string write_vendors_folder(const std::string& library);

}  // namespace pdlb::worker::service
