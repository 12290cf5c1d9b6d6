#pragma once

// Tells the compiled program's threads from those of the pool and the drivers. Those inherit a name and a signal mask
// that no program would choose, and a driver would have to change both to be mistaken for the program.

#include <csignal>
#include <functional>

namespace pdlb::offload {

/// It blocks all but faults, so that the program's signals stay with its own threads.
sigset_t pool_thread_mask();

/// Must exist whenever one of the program's threads has that mask.
class ProgramThreadInPool {
public:
    ProgramThreadInPool();
    ProgramThreadInPool(const ProgramThreadInPool&) = delete;
    ProgramThreadInPool& operator=(const ProgramThreadInPool&) = delete;
    ~ProgramThreadInPool();
};

// These are for a thread within `run_isolated`.

/// Runs `work` on a new thread that has the pool's name, and waits for it. What it throws is thrown here.
void run_on_pool_thread(const std::function<void()>& work);
/// Whether the program has a thread besides this one. True if that cannot be found out.
bool has_other_program_threads();
/// A process ends with its last thread, but drivers' threads never end. From now on it ends with the program's last.
void exit_with_last_program_thread();

}  // namespace pdlb::offload
