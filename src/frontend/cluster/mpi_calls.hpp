#pragma once

#include <fmt/core.h>
#include <mpi.h>

#include <array>

#include "pdlb/error.hpp"

namespace pdlb::cluster {

inline void check_mpi(int code) {
    if (code == MPI_SUCCESS) return;
    std::array<char, MPI_MAX_ERROR_STRING> text{};
    int length = 0;
    throw Error(
        fmt::format("MPI failed: {}", MPI_Error_string(code, text.data(), &length) == MPI_SUCCESS ? text.data() : "?"));
}

/// Also true if it was complete before.
inline bool is_complete(MPI_Request& request) {
    int complete = 0;
    check_mpi(MPI_Test(&request, &complete, MPI_STATUS_IGNORE));
    return complete != 0;
}

constexpr int message_tag = 0;
constexpr int heartbeat_tag = 1;

}  // namespace pdlb::cluster
