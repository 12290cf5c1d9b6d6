#pragma once

// Tells the compiled program's threads from those of the pool and the drivers. Those inherit a name and a signal mask
// that no program would choose, and a driver would have to change both to be mistaken for the program.

#include <ucontext.h>

#include <csignal>
#include <functional>

namespace pdlb::offload {

/// It blocks all but faults, so that the program's signals stay with its own threads.
sigset_t pool_thread_mask();
/// `swapcontext`, to a context that has that mask. Until it returns, the thread still counts as the program's.
void switch_to_pool(ucontext_t& outside, const ucontext_t& inside);

// These are for a thread within `run_isolated`.

/// Runs `work` on a new thread that has the pool's name, and waits for it. What it throws is thrown here. The variable
/// that PoCL sets when it starts is put back, since the program and its children would see it.
void start_drivers(const std::function<void()>& work);
/// Whether the program has a thread besides this one. True if that cannot be found out.
bool has_other_program_threads();
/// A process ends with its last thread, but drivers' threads never end. From now on it ends with the program's last.
void exit_with_last_program_thread();

}  // namespace pdlb::offload
