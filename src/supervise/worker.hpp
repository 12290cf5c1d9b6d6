#pragma once

namespace pdlb::core {

/// The `main` of a worker: runs a pool for the supervisor at the other end of `worker_descriptor`.
[[noreturn]] void run_worker();

}  // namespace pdlb::core
