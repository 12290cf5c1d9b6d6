#pragma once

// Keeps the pool and the drivers from what belongs to the compiled program, whose process they share.

#include <csignal>
#include <functional>
#include <vector>

namespace pdlb::offload {

/// Runs `work` on the calling thread, but on a stack of its own, in the default floating-point environment, with
/// signals and cancellation held off, and with `errno` kept. `work` is given the program's signal mask, and must not
/// throw. Returns false, and does not run it, if there is no memory for the stack.
///
/// The program's signal handlers run just before this returns, and may leave by `exit` or `siglongjmp`. So the caller
/// must hold no lock, own nothing, and not be `noexcept`.
bool run_isolated(void (*work)(const void* object, const sigset_t& mask), const void* object);

template <class Work>
bool run_isolated(const Work& work) {
    return run_isolated([](const void* object, const sigset_t& mask) { (*static_cast<const Work*>(object))(mask); },
                        &work);
}

/// Whether this thread rounds to nearest, traps nothing, and keeps denormal numbers unless `may_flush`.
bool has_default_arithmetic(bool may_flush);
/// Likewise for the threads that OpenMP would give a loop of this thread's. False if that cannot be found out. It may
/// start them, so it must not be called in isolation. It must ask for as many as the loop does, since OpenMP ends the
/// others, with their thread-local values.
bool team_has_default_arithmetic(unsigned threads, bool may_flush);
/// Whether another thread may cancel this one at any instruction.
bool is_cancelled_asynchronously();
/// Whether the main thread may be in a signal handler, which could have interrupted `malloc`.
bool may_be_in_signal_handler(const sigset_t& mask);
/// Drivers start child processes, and wait for them.
bool has_default_child_signal();
/// Drivers abort where `ulimit -v` or `ulimit -d` leaves them no room for their libraries and threads.
bool has_room_for_drivers();
/// Whether `ulimit -f` lets drivers write their files. Past it, a signal ends the program.
bool may_write_files();
/// Drivers abort where `ulimit -n` leaves them too few descriptors.
bool has_spare_descriptors();
/// Threads that start later, and name no stack size, get enough for a driver's compiler whatever `ulimit -s` says.
void raise_default_stack_size();

/// The program's signals, for a thread that waits for the pool within `run_isolated`.
class ProgramSignals {
public:
    explicit ProgramSignals(const sigset_t& mask);

    /// Whether any could run a handler on this thread.
    bool has_handlers() const { return !handled_.empty(); }
    bool is_handler_due() const;
    /// While `work` runs, signals with no handler take effect at once. It must neither start a thread nor throw.
    void with_default_actions(const std::function<void()>& work) const;

private:
    std::vector<int> handled_;
    sigset_t unhandled_{};
};

/// While it exists, `rand` and `random` have another state, since some drivers' LLVM seeds them to name its temporary
/// files. The program must have no other thread.
class RandomStateKept {
public:
    RandomStateKept();
    RandomStateKept(const RandomStateKept&) = delete;
    RandomStateKept& operator=(const RandomStateKept&) = delete;
    ~RandomStateKept();
};

}  // namespace pdlb::offload
