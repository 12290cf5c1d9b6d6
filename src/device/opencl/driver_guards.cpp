#include "device/opencl/driver_guards.hpp"

#include <pthread.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cassert>
#include <cerrno>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <mutex>
#include <utility>

#include "device/opencl/work_groups.hpp"
#include "support/child_process.hpp"
#include "support/home.hpp"
#include "support/host_limits.hpp"

namespace pdlb::device {
namespace {

struct ChildSignal {
    std::mutex mutex;
    unsigned keepers = 0;
    std::optional<struct sigaction> suspended;  ///< The process's own choice, if that discards statuses.
};
ChildSignal child_signal;

bool discards_statuses(const struct sigaction& action) {
    return action.sa_handler == SIG_IGN || (action.sa_flags & SA_NOCLDWAIT) != 0;
}

struct sigaction keeping_statuses(struct sigaction action) {
    if (action.sa_handler == SIG_IGN) action.sa_handler = SIG_DFL;
    action.sa_flags &= ~SA_NOCLDWAIT;
    return action;
}

/// Whether files can be made in the folder, once it has been made itself.
bool can_be_written(const std::filesystem::path& folder) {
    if (folder.empty()) return false;
    if (access((folder / ".").c_str(), W_OK | X_OK) == 0) return true;
    return errno == ENOENT && can_be_written(folder.has_parent_path() ? folder.parent_path() : ".");
}

/// Empty where it would fall back on a folder that all users share.
std::filesystem::path pocls_own_cache() {
    if (const auto chosen = env::pocl_cache_dir.value(); !chosen.empty()) return chosen;
    if (const std::filesystem::path caches = env::xdg_cache_home.value(); !caches.empty())
        return caches / "pocl/kcache";
    const std::filesystem::path home = env::home.value();
    return home.empty() ? home : home / ".cache/pocl/kcache";
}

/// PoCL loads code from its cache, so nobody else may write there. Empty if there is no such folder.
std::filesystem::path private_temporary_folder() {
    std::error_code missing;
    const auto folder = std::filesystem::temp_directory_path(missing) / ("pdlb-" + std::to_string(geteuid()));
    if (missing || (mkdir(folder.c_str(), S_IRWXU) != 0 && errno != EEXIST)) return {};
    struct stat status {};
    const bool is_private = lstat(folder.c_str(), &status) == 0 && status.st_uid == geteuid() &&
                            (status.st_mode & ~S_ISGID) == (S_IFDIR | S_IRWXU);
    return is_private ? folder : std::filesystem::path();
}

void set_default_stack_bytes(std::size_t bytes) {
    pthread_attr_t defaults;
    if (pthread_getattr_default_np(&defaults) != 0) return;
    if (pthread_attr_setstacksize(&defaults, bytes) == 0) pthread_setattr_default_np(&defaults);
    pthread_attr_destroy(&defaults);
}

/// Other threads may be reading the environment, so this changes no array, and frees none.
void replace_environment(const std::vector<std::string>& variables) {
    static auto* const all_kept = new std::deque<std::pair<std::vector<std::string>, std::vector<char*>>>;
    auto& [texts, pointers] = all_kept->emplace_back(variables, std::vector<char*>());
    for (std::string& text : texts) pointers.push_back(text.data());
    pointers.push_back(nullptr);
    environ = pointers.data();
}

}  // namespace

SignalHandlersKept::SignalHandlersKept(int except) : except_(except) {
    sigset_t handled;
    sigemptyset(&handled);
    for (int number = 1; number < standard_signals; ++number) {
        sigaction(number, nullptr, &handlers_.at(number));
        if (handlers_.at(number).sa_handler != SIG_DFL) sigaddset(&handled, number);
    }
    // The drivers' threads inherit the mask, and need these.
    for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGCHLD}) sigdelset(&handled, number);
    pthread_sigmask(SIG_BLOCK, &handled, &blocked_);
    sigaltstack(nullptr, &stack_);
}

SignalHandlersKept::~SignalHandlersKept() {
    for (int number = 1; number < standard_signals; ++number) {
        // No driver takes SIGCHLD, and ChildStatusesKept may have changed it on another thread.
        if (number != except_ && number != SIGCHLD) sigaction(number, &handlers_.at(number), nullptr);
    }
    sigaltstack(&stack_, nullptr);
    pthread_sigmask(SIG_SETMASK, &blocked_, nullptr);
}

ChildStatusesKept::ChildStatusesKept() {
    const std::lock_guard lock(child_signal.mutex);
    ++child_signal.keepers;
    struct sigaction own {};
    sigaction(SIGCHLD, nullptr, &own);
    if (!discards_statuses(own)) return;
    const struct sigaction keeping = keeping_statuses(child_signal.suspended.emplace(own));
    sigaction(SIGCHLD, &keeping, nullptr);
}

ChildStatusesKept::~ChildStatusesKept() {
    const std::lock_guard lock(child_signal.mutex);
    assert(child_signal.keepers > 0);
    if (--child_signal.keepers > 0 || !child_signal.suspended) return;
    const struct sigaction own = *std::exchange(child_signal.suspended, std::nullopt);
    struct sigaction present {};
    sigaction(SIGCHLD, nullptr, &present);
    if (present.sa_handler != keeping_statuses(own).sa_handler) return;  // The process has changed it since.
    sigaction(SIGCHLD, &own, nullptr);
    while (waitpid(-1, nullptr, WNOHANG) > 0) {
    }
}

StackRoomForGuards::StackRoomForGuards() {
    constexpr std::size_t most_items = 4096;
    constexpr std::size_t bytes_for_item = 2048;
    set_default_stack_bytes(thread_stack_bytes() + most_items * bytes_for_item);
}

StackRoomForGuards::~StackRoomForGuards() {
    set_default_stack_bytes(thread_stack_bytes());
}

PoclEnvironment::PoclEnvironment() {
    if (!can_be_written(pocls_own_cache())) {
        std::filesystem::path folder = Home::from_environment().cache;
        if (folder.empty() || !can_be_written(folder / "pocl")) folder = private_temporary_folder();
        if (!folder.empty()) set(env::pocl_cache_dir, folder / "pocl");
    }
    const unsigned cores = usable_cores();
    if (cores < sysconf(_SC_NPROCESSORS_ONLN) && env::pocl_max_pthread_count.find() == nullptr) {
        set(env::pocl_max_pthread_count, std::to_string(cores));
    }
}

PoclEnvironment::~PoclEnvironment() {
    for (const auto& [name, value] : earlier_)
        static_cast<void>(value ? setenv(name, value->c_str(), 1) : unsetenv(name));
}

void PoclEnvironment::set(EnvironmentVariable variable, const std::string& value) {
    const char* earlier = variable.find();
    earlier_.emplace_back(variable.name, earlier != nullptr ? std::optional<std::string>(earlier) : std::nullopt);
    setenv(variable.name, value.c_str(), 1);
}

// ocl-icd takes the first variable as its only driver. Khronos's loader finds no folder there, and takes the second.
void choose_driver(std::vector<std::string>& environment, const std::string& file) {
    set_variable(environment, env::ocl_icd_vendors.name, file);
    set_variable(environment, env::ocl_icd_filenames.name, file);
}

LoneDriver::LoneDriver(const std::string& file)
    : vendors_(env::ocl_icd_vendors.find()), filenames_(env::ocl_icd_filenames.find()) {
    std::vector<std::string> environment = this_environment();
    choose_driver(environment, file);
    replace_environment(environment);
}

LoneDriver::~LoneDriver() {
    std::vector<std::string> environment = this_environment();
    const auto restore = [&](EnvironmentVariable variable, const char* value) {
        set_variable(environment, variable.name, value != nullptr ? std::optional(value) : std::nullopt);
    };
    restore(env::ocl_icd_vendors, vendors_);
    restore(env::ocl_icd_filenames, filenames_);
    replace_environment(environment);
}

}  // namespace pdlb::device
