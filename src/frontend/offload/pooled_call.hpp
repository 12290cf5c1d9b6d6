#pragma once

#include <future>
#include <string>
#include <vector>

#include "frontend/offload/nest_jobs.hpp"
#include "frontend/offload/program_state.hpp"

namespace pdlb::offload {

/// What a job spent on the compiling that a driver may do at a kernel's first launch ever.
double compiling_s(const Outcome& outcome);

/// One call of a nest that may run on the pool. To let a signal handler run, its job ends early, and a later one goes
/// on from there. So nothing touches the program's memory while the handler runs, or after it has jumped away.
class PooledCall {
public:
    enum class State {
        done,
        interrupted,  ///< Call `run` again once the handler has returned.
        undone,       ///< The original loops must run.
    };

    /// It must be made and used within `run_isolated`, whose `mask` this is. `kept` and `held` are as for NestData.
    PooledCall(const pdlb_nest& nest, const long* sizes, void* const* addresses, const sigset_t& mask, KeptArrays* kept,
               HeldArrays* held);

    /// Whether it should be able to stop early, because a signal handler or another thread may want that.
    bool wants_pacing() const { return signals.has_handlers() || has_threads; }
    /// Whether its job could leave arrays on the GPU.
    bool can_hold() const;
    /// Chooses which arrays are copied for a target, and says how long that takes, or would `if_held`.
    double choose_copies(Target target, const std::vector<DeviceInfo>& devices, double expected_s,
                         bool if_held = false);

    /// `jobs` are from `jobs_for`, with this call's `data` and `progress`.
    State run(runtime::Executor& executor, std::vector<runtime::Submission> jobs);
    /// Returns `undone`, or ends the process if the program's arrays are half changed.
    State give_up(const std::string& reason);
    /// Whether the original loops would still give the right result.
    bool can_undo() const { return !progress.is_touched || data.can_undo(); }

    const ProgramSignals signals;
    const bool has_threads;
    NestData data;
    NestProgress progress;

    std::string failure;            ///< Why it is undone.
    std::vector<Outcome> outcomes;  ///< Of all its jobs so far.
    double waited_s = 0;            ///< For its first job to start.

private:
    void wait_for_end(const std::future<void>& end);

    double least_run_s_ = 0;  // Before the next interruption.
};

}  // namespace pdlb::offload
