#include "frontend/offload/program_state.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cfenv>
#include <cstdint>
#include <cstdlib>
#include <fstream>

#include "frontend/offload/program_threads.hpp"
#include "support/files.hpp"

namespace pdlb::offload {
namespace {

constexpr std::size_t roomy_stack_bytes = std::size_t{8} << 20U;
constexpr std::size_t stack_guard_bytes = std::size_t{64} << 10U;

/// Stacks that are not in use. No lock guards them, since one could be held across a fork.
constinit std::array<std::atomic<void*>, 64> spare_stacks{};

void* take_stack() {
    for (std::atomic<void*>& spare : spare_stacks) {
        if (void* stack = spare.exchange(nullptr)) return stack;
    }
    void* stack = mmap(nullptr, roomy_stack_bytes, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return nullptr;
    mprotect(stack, stack_guard_bytes, PROT_NONE);
    return stack;
}

void give_back_stack(void* stack) {
    for (std::atomic<void*>& spare : spare_stacks) {
        if (void* none = nullptr; spare.compare_exchange_strong(none, stack)) return;
    }
    munmap(stack, roomy_stack_bytes);
}

/// It lies at the top of the stack that it runs on, since the program's may be tiny.
struct IsolatedCall {
    void (*work)(const void*, const sigset_t&) = nullptr;
    const void* object = nullptr;
    const sigset_t* mask = nullptr;
    ucontext_t outside{};
    ucontext_t inside{};
};
thread_local IsolatedCall* entering_call = nullptr;

void enter_call() {
    const IsolatedCall& call = *entering_call;
    std::fesetenv(FE_DFL_ENV);
    call.work(call.object, *call.mask);
}

void run_on_stack(void* stack, void (*work)(const void*, const sigset_t&), const void* object, const sigset_t& mask) {
    constexpr std::size_t usable_bytes = roomy_stack_bytes - (sizeof(IsolatedCall) + 63) / 64 * 64;
    auto* call = new (static_cast<std::byte*>(stack) + usable_bytes) IsolatedCall{work, object, &mask};
    getcontext(&call->inside);
    call->inside.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = usable_bytes};
    call->inside.uc_link = &call->outside;
    call->inside.uc_sigmask = pool_thread_mask();
    makecontext(&call->inside, enter_call, 0);
    entering_call = call;
    switch_to_pool(call->outside, call->inside);
}

bool has_handler(int number) {
    struct sigaction action {};
    return sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

/// The state of `random` that is not in use, once there are two.
char* random_state_aside = nullptr;

}  // namespace

bool run_isolated(void (*work)(const void*, const sigset_t&), const void* object) {
    sigset_t all;
    sigfillset(&all);
    sigset_t mask;
    sigemptyset(&mask);
    pthread_sigmask(SIG_SETMASK, &all, &mask);
    int cancel_state = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    const int earlier_errno = errno;
    std::fenv_t environment;
    std::fegetenv(&environment);

    void* stack = take_stack();
    if (stack != nullptr) {
        run_on_stack(stack, work, object, mask);
        give_back_stack(stack);
    }

    std::fesetenv(&environment);
    errno = earlier_errno;
    pthread_setcancelstate(cancel_state, nullptr);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    return stack != nullptr;
}

// fegetround and fegetexcept miss what a program sets in the control register itself.
bool has_default_arithmetic([[maybe_unused]] bool may_flush) {
#if defined(__x86_64__)
    constexpr unsigned raised_flags = 0x3f;
    constexpr unsigned flushing = 0x8040;
    constexpr unsigned all_masked = 0x1f80;
    if ((__builtin_ia32_stmxcsr() & ~raised_flags & ~(may_flush ? flushing : 0)) != all_masked) return false;
#elif defined(__aarch64__)
    constexpr std::uint64_t flushing = 1U << 24U;
    std::uint64_t control = 0;
    asm volatile("mrs %0, fpcr" : "=r"(control));
    if ((control & ~(may_flush ? flushing : 0)) != 0) return false;
#endif
    return std::fegetround() == FE_TONEAREST && fegetexcept() <= 0;
}

bool team_has_default_arithmetic(unsigned threads, bool may_flush) {
    // New threads start with this one's arithmetic.
    bool has_threads = true;
    void* entry = nullptr;
    run_isolated([&](const sigset_t&) {
        has_threads = has_other_program_threads();
        // A library of nests may have loaded OpenMP for itself alone. It then stays loaded.
        static void* const gomp = dlopen("libgomp.so.1", RTLD_LAZY | RTLD_NOLOAD);
        if (has_threads) entry = dlsym(gomp != nullptr ? gomp : RTLD_DEFAULT, "GOMP_parallel");
    });
    if (entry == nullptr) return !has_threads;
    struct Vote {
        bool may_flush;
        std::atomic<bool> are_default = true;
    } vote{may_flush};
    const auto check = [](void* shared) {
        Vote& own = *static_cast<Vote*>(shared);
        if (!has_default_arithmetic(own.may_flush)) own.are_default = false;
    };
    // GCC makes this call for `#pragma omp parallel`.
    reinterpret_cast<void (*)(void (*)(void*), void*, unsigned, unsigned)>(entry)(check, &vote, threads, 0);
    return vote.are_default;
}

bool is_cancelled_asynchronously() {
    int type = PTHREAD_CANCEL_DEFERRED;
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, &type);
    pthread_setcanceltype(type, nullptr);
    return type == PTHREAD_CANCEL_ASYNCHRONOUS;
}

// A signal is blocked while its handler runs. Other threads often block signals to leave them to the main one.
bool may_be_in_signal_handler(const sigset_t& mask) {
    for (int number = 1; number < NSIG; ++number) {
        if (sigismember(&mask, number) == 1 && has_handler(number)) return gettid() == getpid();
    }
    return false;
}

bool has_default_child_signal() {
    struct sigaction action {};
    return sigaction(SIGCHLD, nullptr, &action) == 0 && action.sa_handler == SIG_DFL &&
           (action.sa_flags & SA_NOCLDWAIT) == 0;
}

bool has_room_for_drivers() {
    rlimit all{};
    rlimit data{};
    getrlimit(RLIMIT_AS, &all);
    getrlimit(RLIMIT_DATA, &data);
    const rlim_t limit = std::min(all.rlim_cur, data.rlim_cur);
    if (limit == RLIM_INFINITY) return true;
    // Each thread has a stack, and malloc reserves 128 MiB to make it an arena.
    const double needed_bytes = 0x1p32 + 0x1p29 * double(sysconf(_SC_NPROCESSORS_ONLN));
    double used_pages = 0;
    std::ifstream("/proc/thread-self/statm") >> used_pages;
    return double(limit) > used_pages * getpagesize() + needed_bytes;
}

bool may_write_files() {
    constexpr rlim_t needed_bytes = rlim_t{256} << 20U;
    rlimit size{};
    return getrlimit(RLIMIT_FSIZE, &size) == 0 && size.rlim_cur >= needed_bytes;
}

bool has_spare_descriptors() {
    constexpr rlim_t needed = 100;
    rlimit count{};
    const Descriptor lowest_free(open("/", O_PATH | O_CLOEXEC));
    return lowest_free && getrlimit(RLIMIT_NOFILE, &count) == 0 && count.rlim_cur >= rlim_t(lowest_free.get()) + needed;
}

void raise_default_stack_size() {
    pthread_attr_t defaults;
    if (pthread_getattr_default_np(&defaults) != 0) return;
    std::size_t bytes = 0;
    pthread_attr_getstacksize(&defaults, &bytes);
    if (bytes < roomy_stack_bytes && pthread_attr_setstacksize(&defaults, roomy_stack_bytes) == 0)
        pthread_setattr_default_np(&defaults);
    pthread_attr_destroy(&defaults);
}

ProgramSignals::ProgramSignals(const sigset_t& mask) {
    const sigset_t held = pool_thread_mask();
    sigemptyset(&unhandled_);
    for (int number = 1; number < NSIG; ++number) {
        if (sigismember(&held, number) != 1 || sigismember(&mask, number) == 1) continue;
        if (has_handler(number)) {
            handled_.push_back(number);
        } else {
            sigaddset(&unhandled_, number);
        }
    }
}

bool ProgramSignals::is_handler_due() const {
    sigset_t pending;
    sigemptyset(&pending);
    sigpending(&pending);
    return std::ranges::any_of(handled_, [&](int number) { return sigismember(&pending, number) == 1; });
}

void ProgramSignals::with_default_actions(const std::function<void()>& work) const {
    sigset_t earlier;
    pthread_sigmask(SIG_UNBLOCK, &unhandled_, &earlier);
    work();
    pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

RandomStateKept::RandomStateKept() {
    alignas(std::int32_t) static constinit std::array<char, 128> of_drivers{};
    random_state_aside = random_state_aside == nullptr
                             ? initstate(unsigned(getpid()), of_drivers.data(), of_drivers.size())
                             : setstate(random_state_aside);
}

RandomStateKept::~RandomStateKept() {
    random_state_aside = setstate(random_state_aside);
}

}  // namespace pdlb::offload
