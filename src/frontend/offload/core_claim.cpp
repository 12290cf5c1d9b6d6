#include "frontend/offload/core_claim.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "support/child_process.hpp"
#include "support/clock.hpp"

namespace pdlb::offload {
namespace {

/// A stopped process may hold a lock that another needs, and a program that has run so long will not notice it.
constexpr double longest_pause_s = 30;

bool is_claimed(const Descriptor& file) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    return fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

/// False if the claims have outlasted the longest pause.
bool outwait_claims(const Descriptor& file) {
    for (const double end_s = now_s() + longest_pause_s; is_claimed(file);) {
        if (now_s() > end_s) return false;
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    return true;
}

}  // namespace

void CoreClaim::hold(bool creates) {
    if (file_ || path_.empty()) return;
    const Descriptor opened(open(path_.c_str(), O_RDONLY | O_CLOEXEC | (creates ? O_CREAT : 0), S_IRUSR | S_IWUSR));
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (opened && fcntl(opened.get(), F_OFD_SETLK, &lock) == 0) file_ = duplicate(opened.get());
}

void yield_to_claims(const std::filesystem::path& file) {
    const Descriptor claims(open(file.c_str(), O_RDONLY | O_CLOEXEC | O_CREAT, S_IRUSR | S_IWUSR));
    if (!claims || !outwait_claims(claims)) return;
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent)) _exit(1);
    if (child <= 0) return;

    int status = 0;
    for (bool yields = true; waitpid(child, &status, yields ? WNOHANG : 0) == 0;) {
        std::this_thread::sleep_for(std::chrono::milliseconds(3));
        if (!is_claimed(claims)) continue;
        kill(child, SIGSTOP);
        yields = outwait_claims(claims);
        kill(child, SIGCONT);
    }
    _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 1);
}

}  // namespace pdlb::offload
