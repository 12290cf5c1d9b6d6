#include "support/child_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <system_error>
#include <thread>

namespace pdlb::inline support {
namespace {

/// Above any number that a child is given.
constexpr int first_spare_descriptor = 10;

void check_spawn(int code) {
    if (code != 0) throw std::system_error(code, std::generic_category());
}

}  // namespace

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    for (std::size_t index = 0; index < texts.size(); ++index) pointers[index] = texts[index].data();
    return pointers;
}

std::string locate_program(const std::string& name) {
    namespace fs = std::filesystem;
    Dl_info module{};
    const bool in_module = dladdr(&first_spare_descriptor, &module) != 0 && module.dli_fname != nullptr;
    for (const char* anchor : {in_module ? module.dli_fname : "", "/proc/self/exe"}) {
        std::error_code error;
        const fs::path folder = fs::canonical(anchor, error).parent_path();
        if (error) continue;
        for (const char* relative : {".", "../bin", "../../bin"}) {  // The last is from lib/x86_64-linux-gnu.
            const fs::path path = (folder / relative / name).lexically_normal();
            if (access(path.c_str(), X_OK) == 0) return path;
        }
    }
    return name;
}

Descriptor file_in_memory(std::string_view contents) {
    Descriptor file(memfd_create("pdlb", MFD_CLOEXEC));
    if (!file) throw std::system_error(errno, std::generic_category());
    for (std::size_t done = 0; done < contents.size();) {
        const ssize_t count = pwrite(file.get(), contents.data() + done, contents.size() - done, off_t(done));
        if (count < 0) throw std::system_error(errno, std::generic_category());
        done += std::size_t(count);
    }
    return file;
}

File open_lock_file(const std::filesystem::path& path) {
    std::error_code shown_by_opening;
    std::filesystem::create_directories(path.parent_path(), shown_by_opening);
    return {path, O_RDWR | O_CREAT};
}

Descriptor duplicate(int descriptor) {
    Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, first_spare_descriptor));
    check_spawn(copy || errno == EBADF ? 0 : errno);
    return copy;
}

ChildProcess::ChildProcess(Start start) {
    posix_spawn_file_actions_t actions;
    check_spawn(posix_spawn_file_actions_init(&actions));
    const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> actions_owner(
        &actions, posix_spawn_file_actions_destroy);
    std::vector<Descriptor> copies;
    for (const int given : start.descriptors) {
        const int number = int(copies.size());
        const Descriptor& copy = copies.emplace_back(duplicate(given));
        check_spawn(copy ? posix_spawn_file_actions_adddup2(&actions, copy.get(), number)
                         : posix_spawn_file_actions_addopen(&actions, number, "/dev/null", O_RDWR, 0));
    }
    check_spawn(posix_spawn_file_actions_addclosefrom_np(&actions, int(copies.size())));
    if (!start.folder.empty()) check_spawn(posix_spawn_file_actions_addchdir_np(&actions, start.folder.c_str()));

    posix_spawnattr_t attributes;
    check_spawn(posix_spawnattr_init(&attributes));
    const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> attributes_owner(&attributes,
                                                                                           posix_spawnattr_destroy);
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int signal : start.blocked_signals) sigaddset(&blocked, signal);
    check_spawn(posix_spawnattr_setsigmask(&attributes, &blocked));
    sigset_t all;
    sigfillset(&all);
    check_spawn(posix_spawnattr_setsigdefault(&attributes, &all));
    const int leading = start.leads == Start::Leads::group ? POSIX_SPAWN_SETPGROUP : POSIX_SPAWN_SETSID;
    const int flags = start.leads == Start::Leads::nothing ? 0 : leading | POSIX_SPAWN_SETSIGDEF;
    check_spawn(posix_spawnattr_setflags(&attributes, short(POSIX_SPAWN_SETSIGMASK | flags)));

    const std::vector<char*> environment = null_terminated(start.environment);
    check_spawn(posix_spawnp(&id_, start.path.c_str(), &actions, &attributes, null_terminated(start.arguments).data(),
                             start.environment.empty() ? environ : environment.data()));
}

// Its parent is a process that shares this one's memory, runs while this thread is suspended, and ends with no signal.
pid_t start_orphan(ChildProcess::Start start) {
    struct Parent {
        ChildProcess::Start start;
        pid_t orphan = 0;
        int error = ECHILD;
    } parent{std::move(start)};
    const auto run = [](void* object) {
        Parent& own = *static_cast<Parent*>(object);
        try {
            ChildProcess child(std::move(own.start));
            own.orphan = child.id();
            child.detach();
        } catch (const std::system_error& error) {
            own.error = error.code().value();
        } catch (const std::bad_alloc&) {
            own.error = ENOMEM;
        }
        return 0;
    };
    constexpr std::size_t stack_bytes = std::size_t{256} << 10U;
    const auto stack = std::make_unique_for_overwrite<std::byte[]>(stack_bytes);
    sigset_t all;
    sigfillset(&all);
    sigset_t earlier;
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    const pid_t id = clone(run, stack.get() + stack_bytes, CLONE_VM | CLONE_VFORK, &parent);
    if (id < 0) parent.error = errno;
    if (id > 0) reap_child(id, int(__WCLONE));
    pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
    check_spawn(parent.orphan != 0 ? 0 : parent.error);
    return parent.orphan;
}

bool can_start_orphans() {
    int adopts = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &adopts);
    return adopts == 0 && getpid() != 1;
}

std::optional<ProcessExit> reap_child(pid_t child, int options) {
    int status = 0;
    rusage usage{};
    const auto ended = pid_t(TEMP_FAILURE_RETRY(wait4(child, &status, options, &usage)));
    if (ended <= 0) return ended < 0 ? std::optional(ProcessExit{}) : std::nullopt;
    const auto seconds = [](timeval time) { return double(time.tv_sec) + 1e-6 * double(time.tv_usec); };
    return ProcessExit{WIFSIGNALED(status) ? WTERMSIG(status) : 0, WIFEXITED(status) ? WEXITSTATUS(status) : 0,
                       seconds(usage.ru_utime) + seconds(usage.ru_stime), std::size_t(usage.ru_maxrss) * 1024};
}

/// False if it still runs.
bool ChildProcess::reap(int options) {
    const std::optional<ProcessExit> exit = id_ != 0 ? reap_child(id_, options) : exit_;
    if (!exit) return false;
    exit_ = *exit;
    id_ = 0;
    return true;
}

ProcessExit ChildProcess::end() {
    // Where SIGCHLD is ignored, the id of a child that has ended may be another process's by now.
    if (!reap(WNOHANG)) kill(id_, SIGKILL);
    return wait();
}

ProcessExit ChildProcess::wait() {
    reap(0);
    return exit_;
}

void ChildProcess::reap_in_background(bool holds_up_exit) {
    static std::atomic<pid_t> awaited_at_exit = 0;
    [[maybe_unused]] static const int registered = std::atexit([] {
        if (const pid_t child = awaited_at_exit; child != 0) reap_child(child, 0);
    });
    if (reap(WNOHANG)) return;
    if (pid_t none = 0; holds_up_exit && !awaited_at_exit.compare_exchange_strong(none, id_)) {
        wait();  // Another has that place.
        return;
    }
    try {
        std::thread([child = id_]() mutable {
            reap_child(child, 0);
            awaited_at_exit.compare_exchange_strong(child, 0);
        }).detach();
        detach();
        exit_.status = 0;
    } catch (const std::system_error&) {
        // `end` kills it instead.
    }
}

std::string describe_exit(ProcessExit exit) {
    if (exit.status < 0) return "by a cause that an ignored SIGCHLD hides";
    if (exit.signal == 0) return fmt::format("exit status {}", exit.status);
    return fmt::format("signal {}, {}", exit.signal, strsignal(exit.signal));
}

std::vector<std::string> this_environment() {
    std::vector<std::string> variables;
    for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable)
        variables.emplace_back(*variable);
    return variables;
}

void set_variable(std::vector<std::string>& environment, std::string_view name, std::optional<std::string_view> value) {
    const std::string start = std::string(name) + "=";
    std::erase_if(environment, [&](const std::string& variable) { return variable.starts_with(start); });
    if (value) environment.push_back(start + std::string(*value));
}

}  // namespace pdlb::inline support
