#pragma once

#include <future>
#include <optional>

#include "worker/session.hpp"

namespace pdlb::worker {

/// NVIDIA's driver takes over 0.1 s to release a process. This finds out, in the background, whether a worker's client
/// can be spared that wait.
class UnawaitedExit {
public:
    /// It starts once the drivers have, since they may change the environment.
    explicit UnawaitedExit(Session::PendingExecutor executor);

    /// None if a GPU might refuse the user's next program meanwhile, if finding out would take as long as the exit, or
    /// if the driver never started.
    std::optional<Farewell> farewell();

private:
    std::future<std::optional<Farewell>> answer_;
};

}  // namespace pdlb::worker
