#include "offload/program_state.hpp"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <mutex>

namespace pdlb::core {
namespace {

/// The process has one generator, so nests on several threads share one swap.
struct RandomStates {
    std::mutex mutex;
    int keepers = 0;
    char* aside = nullptr;  ///< The state that is not in use.
    alignas(std::int32_t) std::array<char, 128> of_drivers{};
};
constinit RandomStates random_states;

}  // namespace

SignalsBlocked::SignalsBlocked() {
    sigset_t all;
    sigfillset(&all);
    for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL}) sigdelset(&all, fault);
    pthread_sigmask(SIG_BLOCK, &all, &earlier_);
}

SignalsBlocked::~SignalsBlocked() {
    pthread_sigmask(SIG_SETMASK, &earlier_, nullptr);
}

RandomStateKept::RandomStateKept() {
    auto& [mutex, keepers, aside, of_drivers] = random_states;
    const std::lock_guard lock(mutex);
    if (keepers++ > 0) return;
    aside = aside == nullptr ? initstate(unsigned(getpid()), of_drivers.data(), of_drivers.size()) : setstate(aside);
}

RandomStateKept::~RandomStateKept() {
    const std::lock_guard lock(random_states.mutex);
    if (--random_states.keepers == 0) random_states.aside = setstate(random_states.aside);
}

}  // namespace pdlb::core
