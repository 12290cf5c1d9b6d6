#pragma once

#include "support/descriptor.hpp"

namespace pdlb::worker::platform {

/// Is a worker for the service at the other end of `socket`: it opens the device that it is told to, and serves each
/// client on a thread. It returns an exit status when the service lets it go. Its threads may still be running then.
int serve_programs(Descriptor socket);

}  // namespace pdlb::worker::platform
