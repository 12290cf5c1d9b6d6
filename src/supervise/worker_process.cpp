#include "supervise/worker_process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <memory>
#include <system_error>

#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

void check_start(int code) {
    if (code != 0) throw Error("cannot start the process that runs the jobs: " + std::generic_category().message(code));
}

}  // namespace

WorkerProcess::WorkerProcess(WorkerStreams streams) {
    std::array<int, 2> ends{};
    check_start(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0 ? 0 : errno);
    channel_.emplace(Descriptor(ends[0]));
    const Descriptor far_end(ends[1]);
    check_start(fcntl(ends[0], F_SETFL, O_NONBLOCK) == 0 ? 0 : errno);

    posix_spawn_file_actions_t actions;
    check_start(posix_spawn_file_actions_init(&actions));
    const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owner(
        &actions, posix_spawn_file_actions_destroy);
    for (const auto& [from, to] : {std::pair{streams.out, STDOUT_FILENO}, {streams.err, STDERR_FILENO}}) {
        if (from != to) check_start(posix_spawn_file_actions_adddup2(&actions, from, to));
    }
    check_start(posix_spawn_file_actions_adddup2(&actions, far_end.get(), worker_descriptor));
    check_start(posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0));

    std::string argument(worker_argument);
    const std::array<char*, 3> arguments{program_invocation_name, argument.data(), nullptr};
    // This path still names this very program if its file is replaced during the run.
    check_start(posix_spawn(&process_, "/proc/self/exe", &actions, nullptr, arguments.data(), environ));
}

WorkerExit WorkerProcess::end() {
    if (process_ < 0) return exit_;
    kill(process_, SIGKILL);
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(process_, &status, 0)) >= 0) {
        exit_ = {WIFSIGNALED(status) ? WTERMSIG(status) : 0, WIFEXITED(status) ? WEXITSTATUS(status) : 0};
    }
    process_ = -1;
    return exit_;
}

}  // namespace pdlb::core
