#include "support/child_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <memory>
#include <system_error>

namespace pdlb::inline support {
namespace {

/// Above any number that a child is given.
constexpr int first_spare_descriptor = 10;

void check_spawn(int code) {
    if (code != 0) throw std::system_error(code, std::generic_category());
}

std::vector<char*> null_terminated(std::vector<std::string>& texts) {
    std::vector<char*> pointers(texts.size() + 1);
    for (std::size_t index = 0; index < texts.size(); ++index) pointers[index] = texts[index].data();
    return pointers;
}

}  // namespace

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

    posix_spawnattr_t attributes;
    check_spawn(posix_spawnattr_init(&attributes));
    const std::unique_ptr<posix_spawnattr_t, int (*)(posix_spawnattr_t*)> attributes_owner(&attributes,
                                                                                           posix_spawnattr_destroy);
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int signal : start.blocked_signals) sigaddset(&blocked, signal);
    check_spawn(posix_spawnattr_setsigmask(&attributes, &blocked));
    check_spawn(posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK));

    const std::vector<char*> environment = null_terminated(start.environment);
    check_spawn(posix_spawnp(&id_, start.path.c_str(), &actions, &attributes, null_terminated(start.arguments).data(),
                             start.environment.empty() ? environ : environment.data()));
}

ProcessExit ChildProcess::end() {
    if (id_ == 0) return exit_;
    int status = 0;
    // Where SIGCHLD is ignored, the id of a child that has ended may be another process's by now.
    pid_t ended = waitpid(id_, &status, WNOHANG);
    if (ended == 0) {
        kill(id_, SIGKILL);
        ended = pid_t(TEMP_FAILURE_RETRY(waitpid(id_, &status, 0)));
    }
    if (ended > 0) exit_ = {WIFSIGNALED(status) ? WTERMSIG(status) : 0, WIFEXITED(status) ? WEXITSTATUS(status) : 0};
    id_ = 0;
    return exit_;
}

}  // namespace pdlb::inline support
