#pragma once

#include <list>
#include <vector>

#include "frontend/offload/held_array.hpp"
#include "runtime/executor.hpp"

namespace pdlb::offload {

/// Throws Error unless the job ends `done`.
void run_to_end(runtime::Executor& executor, JobSpec job);

/// The jobs that have changed held arrays since their last fetch. If the worker dies, another runs them again.
class ReplayLog {
public:
    /// Before the job runs, while its other inputs are as it will find them.
    void propose(const JobSpec& job, std::list<HeldArray>& arrays);
    /// Once that job is done.
    void accept(double seconds);
    /// Whether it takes so much memory, or would take so long to replay, that the arrays should be fetched.
    bool is_full() const;
    /// Gives the arrays their latest contents in `executor`. Throws Error.
    void replay(runtime::Executor& executor, std::list<HeldArray>& arrays) const;

private:
    struct Entry {
        JobSpec job;
        std::vector<std::pair<BufferIndex, HeldArray*>> read;
        std::vector<std::pair<BufferIndex, HeldArray*>> written;
        std::size_t bytes = 0;
    };

    Entry proposed_;
    std::vector<Entry> entries_;
    std::size_t bytes_ = 0;
    double seconds_ = 0;
};

}  // namespace pdlb::offload
