#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

// Where a service can be found, and what decides whether its workers may stand in for a process's own.

namespace pdlb::worker::service {

/// The user's folder for sockets, which is made if need be. Throws Error if others could reach it.
std::filesystem::path private_folder();

/// The socket of the resident service. Each host, container, PDLB_HOME, choice of drivers and set of limits has its
/// own.
std::string resident_address();

/// This process's variables for a worker of the service, which has no folder of its own: with pdlb's paths absolute.
std::vector<std::string> worker_environment();

/// A digest of all else that a worker would take from this process if this process started it: its groups, its priority
/// and its settings. A worker serves in place of such a one only if its own is the same.
std::uint64_t inherited_state();

}  // namespace pdlb::worker::service
