#pragma once

#include <filesystem>
#include <string>

// Where a service can be found.

namespace pdlb::worker::service {

/// The user's folder for sockets, which is made if need be. Throws Error if others could reach it.
std::filesystem::path private_folder();

/// The socket of the resident service. Each host, PDLB_HOME and choice of drivers has its own.
std::string resident_address();

}  // namespace pdlb::worker::service
