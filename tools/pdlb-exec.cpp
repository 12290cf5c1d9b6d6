// Runs one program through the resident service. The program has this process's streams, signals and exit status.

#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstring>

#include "command_line.hpp"
#include "support/clock.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"
#include "worker/service/command_key.hpp"
#include "worker/service/service_client.hpp"

using namespace pdlb;
using namespace pdlb::worker::service;

namespace {

// As for env and timeout.
constexpr int status_of_own_failure = 125;
constexpr int status_if_not_runnable = 126;
constexpr int status_if_missing = 127;

[[noreturn]] void exec_program(std::vector<std::string> words, std::vector<std::string> environment) {
    execvpe(words[0].c_str(), null_terminated(words).data(), null_terminated(environment).data());
    const int code = errno;
    const bool is_here =
        code == ENOENT && words[0].find('/') == std::string::npos && access(words[0].c_str(), X_OK) == 0;
    fmt::print(stderr, "pdlb-exec: cannot run {}: {}{}\n", printable(words[0]), std::strerror(code),
               is_here ? "; put ./ before the name for the one in this folder" : "");
    _exit(code == ENOENT ? status_if_missing : status_if_not_runnable);
}

/// Whether stdin is an open pipe that was made for this process, as in a pipeline, and is not just its parent's.
bool reads_pipe() {
    struct stat input {};
    struct stat parents {};
    pollfd ended{STDIN_FILENO, 0, 0};
    if (fstat(STDIN_FILENO, &input) != 0 || !S_ISFIFO(input.st_mode) || poll(&ended, 1, 0) != 0) return false;
    return stat(fmt::format("/proc/{}/fd/0", getppid()).c_str(), &parents) != 0 || parents.st_ino != input.st_ino;
}

/// Passes on the signals that were sent to this process. Those of the terminal reach the program by themselves.
ProcessExit run_program(const std::vector<std::string>& words, const std::vector<std::string>& environment) {
    sigset_t watched;
    sigset_t before;
    sigemptyset(&watched);
    for (const int signal : {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM})
        sigaddset(&watched, signal);
    sigprocmask(SIG_BLOCK, &watched, &before);
    const auto child_handler = std::signal(SIGCHLD, SIG_DFL);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) throw Error(fmt::format("cannot start a process: {}", std::strerror(errno)));
    if (child == 0) {
        if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent) _exit(status_of_own_failure);
        std::signal(SIGCHLD, child_handler);
        sigprocmask(SIG_SETMASK, &before, nullptr);
        exec_program(words, environment);
    }
    // The other ends of pipes are to see when the program closes its own.
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    for (;;) {
        siginfo_t received{};
        if (sigwaitinfo(&watched, &received) < 0) continue;
        if (received.si_signo != SIGCHLD && received.si_code <= 0 && received.si_pid != child)
            kill(child, received.si_signo);
        if (const std::optional<ProcessExit> exit = reap_child(child, WNOHANG)) return *exit;
    }
}

int end_like(ProcessExit exit) {
    if (exit.signal == 0) return exit.status;
    const rlimit no_core{0, 0};  // Only the program's is of use.
    setrlimit(RLIMIT_CORE, &no_core);
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, exit.signal);
    std::signal(exit.signal, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &own, nullptr);
    raise(exit.signal);
    return 128 + exit.signal;
}

/// Null if the service has died.
template <class Answer>
std::optional<Answer> ask(ServiceClient& service, const ClientMessage& question) {
    service.channel.queue(question);
    service.channel.flush();
    std::optional<ServiceMessage> answer = service.channel.await<ServiceMessage>();
    if (const auto* refusal = answer ? std::get_if<Refusal>(&*answer) : nullptr) throw Error(refusal->reason);
    return answer ? std::optional(std::get<Answer>(std::move(*answer))) : std::nullopt;
}

int run(const std::vector<std::string>& words, const std::string& selector, Request request) {
    std::vector<std::string> environment = this_environment();
    // Within a command, it is part of that command's job, and would wait in vain for that job's core.
    if (!env::pdlb_job.value().empty()) exec_program(words, environment);
    request.name = join(words, " ");
    request.key = key_of(words, std::filesystem::current_path());
    request.starts_at_once = reads_pipe();
    std::unique_ptr<ServiceClient> service;
    std::optional<Start> start;
    while (!start) {
        service = ServiceClient::join_or_start({.is_resident = true});
        request.devices = ids_matching(service->welcome->devices, selector);
        start = ask<Start>(*service, Submit{{request}});
    }
    point_to_platform(environment, *service->welcome, start->ticket);
    Stopwatch watch;
    const ProcessExit exit = run_program(words, environment);
    const double wall_s = watch.lap();
    const bool has_succeeded = exit.signal == 0 && exit.status == 0;
    const Report report =
        ask<Report>(*service, Ended{request.id, has_succeeded, wall_s, exit.cpu_s / wall_s, exit.peak_bytes})
            .value_or(Report{.failure = "its work may have been lost, as pdlb-service has died"});
    for (const std::string& warning : report.warnings)
        fmt::print(stderr, "pdlb-exec: warning: {}\n", printable(warning));
    if (!report.failure.empty())
        fmt::print(stderr, "pdlb-exec: {} has failed: {}\n", printable(words[0]), printable(report.failure));
    return has_succeeded && !report.failure.empty() ? status_after_lost_work : end_like(exit);
}

}  // namespace

int main(int argc, char** argv) {
    CLI::App app(
        "Runs an OpenCL program on the device that suits it, through pdlb-service, which it starts if need be.",
        "pdlb-exec");
    app.footer(
        "The program and its arguments follow the options, as in: pdlb-exec --device gpu ./solve 1024\n"
        "Exit status: the program's; 70 if its work was lost and it gives none; 125 if pdlb-exec fails; 126 or 127 if "
        "it cannot be run.");
    std::string device;
    Request request;
    app.add_option("--device", device, "Use only this: cpu, gpu or an id, as in gpu0")->type_name("DEVICE");
    app.add_option_function<std::string>(
           "--route",
           [&](const std::string& name) {
               request.route = Route(std::ranges::find(route_names, name) - route_names.begin());
           },
           "private or direct skips the routes before it (default: shared)")
        ->type_name("ROUTE")
        ->check(CLI::IsMember(std::vector<std::string>(route_names.begin(), route_names.end())));
    cli::add_tune_option(app, request.tune, "Tune kernels, which changes no result; off runs them as they are written");
    // Only the words before the program are pdlb-exec's. All its options take a value.
    int own = 1;
    while (own < argc && argv[own][0] == '-' && std::string_view(argv[own]) != "--")
        own = std::min(argc, own + (std::strchr(argv[own], '=') != nullptr ? 1 : 2));
    const std::vector<std::string> words(argv + own + (own < argc && std::string_view(argv[own]) == "--" ? 1 : 0),
                                         argv + argc);
    std::optional<int> status;
    const int own_status = cli::run_command(app, own, argv, [&] {
        if (words.empty()) throw InputError("name a program, as in 'pdlb-exec ./solve 1024'; --help has more");
        return *(status = run(words, device, request));
    });
    return status.value_or(own_status == 0 ? 0 : status_of_own_failure);
}
