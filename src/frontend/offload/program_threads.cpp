#include "frontend/offload/program_threads.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <thread>

#include "support/settings.hpp"

namespace pdlb::offload {
namespace {

constexpr const char* pool_thread_name = "pdlb-nests";
constexpr const char* threads_folder = "/proc/self/task";

constinit std::atomic<int> threads_in_pool = 0;
constinit std::atomic<std::uint64_t> entries_to_pool = 0;

enum class ThreadOwner { program, pool, nobody };

ThreadOwner owner_of_thread(pid_t id) {
    const sigset_t mask = pool_thread_mask();
    std::uint64_t bits = 0;
    for (int number = 1; number <= 64; ++number) {
        if (sigismember(&mask, number) == 1 && number != SIGKILL && number != SIGSTOP)
            bits |= std::uint64_t{1} << unsigned(number - 1);
    }
    const std::string named = fmt::format("Name:\t{}", pool_thread_name);
    const std::string masked = fmt::format("SigBlk:\t{:016x}", bits);
    std::ifstream status(fmt::format("{}/{}/status", threads_folder, id));
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("State:\tZ")) return ThreadOwner::nobody;
        if (line == named || line == masked) return ThreadOwner::pool;
    }
    return ThreadOwner::program;
}

bool exists(pid_t thread) {
    static const pid_t process = getpid();  // A forked child runs no nest.
    return tgkill(process, thread, 0) == 0;
}

/// What the last listing of the process's threads showed.
struct KnownThreads {
    std::set<pid_t> of_pool;
    pid_t of_program = 0;  ///< Any one, or zero.

    bool still_has_programs() const {
        return of_program != 0 && of_program != gettid() && owner_of_thread(of_program) == ThreadOwner::program &&
               exists(of_program);
    }

    /// Whether the process has just the pool's threads and this one. If all exist after the count, all were in it.
    bool are_all() const {
        constexpr std::size_t links_of_folder = 2;
        struct stat folder {};
        return stat(threads_folder, &folder) == 0 && folder.st_nlink == links_of_folder + of_pool.size() + 1 &&
               !of_pool.contains(gettid()) && std::ranges::all_of(of_pool, exists);
    }
};

/// All but the calling thread. None if they cannot be listed.
std::optional<KnownThreads> list_threads(const KnownThreads& earlier) {
    const pid_t own_id = gettid();
    KnownThreads found;
    std::error_code error;
    for (std::filesystem::directory_iterator at(threads_folder, error), end; !error && at != end; at.increment(error)) {
        const pid_t id = std::stoi(at->path().filename());
        if (id == own_id || (found.of_program != 0 && !earlier.of_pool.contains(id))) continue;
        const ThreadOwner owner = earlier.of_pool.contains(id) ? ThreadOwner::pool : owner_of_thread(id);
        if (owner == ThreadOwner::program) found.of_program = id;
        if (owner == ThreadOwner::pool) found.of_pool.insert(id);
    }
    return error ? std::nullopt : std::optional(std::move(found));
}

/// `own_threads` is how many of `threads_in_pool` are not to count.
bool has_program_threads(int own_threads) {
    static std::mutex& mutex = *new std::mutex;  // Both are used until the process has ended.
    static KnownThreads& known = *new KnownThreads;
    const std::lock_guard lock(mutex);
    const std::uint64_t entries = entries_to_pool;
    // To list the drivers' dozens of threads takes as long as a short job.
    if (threads_in_pool > own_threads || known.still_has_programs()) return true;
    if (known.are_all()) return false;

    std::optional<KnownThreads> found = list_threads(known);
    if (!found || entries != entries_to_pool) return true;
    known = std::move(*found);  // Those that have ended drop out, since their ids may be used again.
    return known.of_program != 0;
}

}  // namespace

sigset_t pool_thread_mask() {
    sigset_t mask;
    sigfillset(&mask);
    // Nothing sends SIGSTKFLT, which is what marks the mask as the pool's.
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSTKFLT}) sigdelset(&mask, number);
    return mask;
}

void switch_to_pool(ucontext_t& outside, const ucontext_t& inside) {
    ++threads_in_pool;
    ++entries_to_pool;
    swapcontext(&outside, &inside);
    --threads_in_pool;
}

void start_drivers(const std::function<void()>& work) {
    const EnvironmentVariable variable = env::hwloc_plugins_path;
    const bool was_set = variable.find() != nullptr;
    const std::string value(variable.value());
    std::future<void> done = std::async(std::launch::async, [&] {
        pthread_setname_np(pthread_self(), pool_thread_name);
        work();
    });
    done.wait();
    static_cast<void>(was_set ? setenv(variable.name, value.c_str(), 1) : unsetenv(variable.name));
    done.get();
}

bool has_other_program_threads() {
    return __libc_single_threaded == 0 && has_program_threads(1);
}

void exit_with_last_program_thread() {
    std::thread([] {
        pthread_setname_np(pthread_self(), pool_thread_name);
        // It looks twice, since a listing can miss a thread that starts while another ends.
        for (int misses = 0; misses < 2;) {
            std::this_thread::sleep_for(std::chrono::milliseconds(misses == 0 ? 100 : 10));
            misses = has_program_threads(0) ? 0 : misses + 1;
        }
        std::exit(0);
    }).detach();
}

}  // namespace pdlb::offload
