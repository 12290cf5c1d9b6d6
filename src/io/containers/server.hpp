#pragma once

namespace pdlb::io {

/// Answers the requests of container_protocol.hpp, until its client has gone or has asked for nothing for a while.
/// Gives the exit status.
int serve_containers();

}  // namespace pdlb::io
