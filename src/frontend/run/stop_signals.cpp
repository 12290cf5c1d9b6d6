#include "frontend/run/stop_signals.hpp"

#include <sys/signalfd.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <system_error>
#include <vector>

#include "pdlb/error.hpp"

namespace pdlb::run {
namespace {

std::vector<int> stopping_signals() {
    struct sigaction hangup {};
    sigaction(SIGHUP, nullptr, &hangup);
    if (hangup.sa_handler == SIG_IGN) return {SIGINT, SIGTERM};  // Under nohup.
    return {SIGINT, SIGTERM, SIGHUP};
}

}  // namespace

void StopSignals::exit_on_any() {
    for (const int number : stopping_signals()) std::signal(number, [](int caught) { _exit(128 + caught); });
}

StopSignals::StopSignals() {
    sigset_t set;
    sigemptyset(&set);
    for (const int number : stopping_signals()) sigaddset(&set, number);
    sigaddset(&set, SIGCONT);
    pthread_sigmask(SIG_BLOCK, &set, nullptr);
    descriptor_ = Descriptor(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    if (!descriptor_) throw Error("cannot listen for signals: " + std::generic_category().message(errno));

    // A closed pipe and a file past its limit become errors of the write.
    std::signal(SIGPIPE, SIG_IGN);
    std::signal(SIGXFSZ, SIG_IGN);
    std::signal(SIGCHLD, SIG_DFL);  // If it were ignored, a worker's cause of death would be lost.
}

int StopSignals::received() {
    signalfd_siginfo event{};
    while (read(descriptor_.get(), &event, sizeof event) == sizeof event) {
        if (event.ssi_signo == SIGCONT) {
            continued_ = true;
        } else if (received_ == 0) {
            received_ = int(event.ssi_signo);
        }
    }
    return received_;
}

}  // namespace pdlb::run
