#pragma once

#include <optional>

#include "support/child_process.hpp"
#include "worker/poller.hpp"
#include "worker/service/greeting.hpp"

namespace pdlb::worker::service {

/// The resident service's worker for jobs of kernels, which keeps all devices open. It is lent to one WorkerExecutor at
/// a time, which may have it killed as it would a worker of its own. Another then takes its place.
class StandbyWorker {
public:
    /// Unless one runs. It holds a context on each GPU, so none is started until it is asked for.
    void start();
    /// Answers `client`, and takes its connection if it gets the worker.
    void lend(Channel& client, const Borrow& request);
    bool is_lent() const { return borrower_.has_value(); }
    bool is_running() const { return process_.has_value(); }
    /// Lets it save what it has learned, and waits for its end.
    ~StandbyWorker();

    void watch(Poller& poller);
    void step(const Poller& poller);

private:
    std::optional<Channel> channel_;
    std::optional<ChildProcess> process_;
    std::optional<Channel> borrower_;
    bool is_in_session_ = false;
};

}  // namespace pdlb::worker::service
