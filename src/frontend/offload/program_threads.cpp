#include "frontend/offload/program_threads.hpp"

#include <fmt/core.h>
#include <pthread.h>
#include <sys/single_threaded.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <mutex>
#include <set>
#include <string>
#include <thread>

#include "support/settings.hpp"

namespace pdlb::offload {
namespace {

constexpr const char* pool_thread_name = "pdlb-nests";

constinit std::atomic<int> threads_in_pool = 0;
constinit std::atomic<std::uint64_t> entries_to_pool = 0;
constinit std::atomic<pid_t> last_found_thread = 0;

enum class ThreadOwner { program, pool, nobody };

ThreadOwner owner_of_thread(const std::filesystem::path& folder) {
    const sigset_t mask = pool_thread_mask();
    std::uint64_t bits = 0;
    for (int number = 1; number <= 64; ++number) {
        if (sigismember(&mask, number) == 1 && number != SIGKILL && number != SIGSTOP)
            bits |= std::uint64_t{1} << unsigned(number - 1);
    }
    const std::string named = fmt::format("Name:\t{}", pool_thread_name);
    const std::string masked = fmt::format("SigBlk:\t{:016x}", bits);
    std::ifstream status(folder / "status");
    for (std::string line; std::getline(status, line);) {
        if (line.starts_with("State:\tZ")) return ThreadOwner::nobody;
        if (line == named || line == masked) return ThreadOwner::pool;
    }
    return ThreadOwner::program;
}

/// `own_threads` is how many of `threads_in_pool` are not to count.
bool has_program_threads(int own_threads) {
    struct Known {
        std::mutex mutex;
        std::set<std::string> ids;  // Of the pool's threads.
    };
    static Known& known = *new Known;  // It is used until the process has ended.
    const std::lock_guard lock(known.mutex);
    const std::uint64_t entries = entries_to_pool;
    if (threads_in_pool > own_threads) return true;

    const std::string own_id = std::to_string(gettid());
    std::set<std::string> ids;
    bool is_found = false;
    std::error_code error;
    for (std::filesystem::directory_iterator at("/proc/self/task", error), end; !error && at != end;
         at.increment(error)) {
        const std::string id = at->path().filename();
        if (id == own_id || (is_found && !known.ids.contains(id))) continue;
        const ThreadOwner owner = known.ids.contains(id) ? ThreadOwner::pool : owner_of_thread(at->path());
        is_found = is_found || owner == ThreadOwner::program;
        if (owner == ThreadOwner::program) last_found_thread = std::stoi(id);
        if (owner == ThreadOwner::pool) ids.insert(id);
    }
    if (error || entries != entries_to_pool) return true;
    known.ids = std::move(ids);  // Those that have ended drop out, since their ids may be used again.
    return is_found;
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
    if (__libc_single_threaded != 0) return false;
    // To list the drivers' dozens of threads takes as long as a short job. A main thread keeps its id after its end.
    const pid_t found = last_found_thread;
    const bool is_still_there = found != 0 && found != gettid() && found != getpid() && tgkill(getpid(), found, 0) == 0;
    return is_still_there || has_program_threads(1);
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
