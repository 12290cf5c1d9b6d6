#pragma once

#include "runtime/executor.hpp"
#include "support/descriptor.hpp"

namespace pdlb::worker {

/// `options` as any worker's executor has them.
runtime::ExecutorOptions for_worker(runtime::ExecutorOptions options);

/// Keeps the devices open for the service at the other end of `socket`, and serves each client that it is lent to, with
/// that client's streams and folder. It returns when the service lets it go. Throws Error.
void stand_by(Descriptor socket);

}  // namespace pdlb::worker
