#include "analysis/features_process.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <system_error>

#include "analysis/analysis_json.hpp"
#include "base/text.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
namespace {

namespace fs = std::filesystem;

constexpr const char* helper_name = "pdlb-features";

void check_start(int code) {
    if (code != 0) throw Error(fmt::format("cannot start {}: {}", helper_name, std::generic_category().message(code)));
}

/// A bare name is for the PATH.
std::string locate_helper() {
    if (const char* chosen = std::getenv("PDLB_FEATURES"); chosen != nullptr && *chosen != '\0') return chosen;
    Dl_info module{};
    const bool in_module = dladdr(helper_name, &module) != 0 && module.dli_fname != nullptr;
    for (const char* anchor : {in_module ? module.dli_fname : "", "/proc/self/exe"}) {
        std::error_code error;
        const fs::path folder = fs::canonical(anchor, error).parent_path();
        if (error) continue;
        for (const char* relative : {".", "../bin", "../../bin"}) {  // The last is from lib/x86_64-linux-gnu.
            const fs::path path = (folder / relative / helper_name).lexically_normal();
            if (access(path.c_str(), X_OK) == 0) return path;
        }
    }
    return helper_name;
}

/// A copy that cannot be mistaken for a standard stream, even in a process that has closed those.
Descriptor above_standard_streams(int descriptor) {
    Descriptor copy(fcntl(descriptor, F_DUPFD_CLOEXEC, 3));
    check_start(copy ? 0 : errno);
    return copy;
}

Descriptor file_in_memory(std::string_view contents) {
    Descriptor file(memfd_create(helper_name, MFD_CLOEXEC));
    check_start(file ? 0 : errno);
    for (std::size_t done = 0; done < contents.size();) {
        const ssize_t count = pwrite(file.get(), contents.data() + done, contents.size() - done, off_t(done));
        check_start(count >= 0 ? 0 : errno);
        done += std::size_t(count);
    }
    return file;
}

pid_t spawn_helper(std::string path, const std::array<Descriptor, 3>& streams) {
    posix_spawn_file_actions_t actions;
    check_start(posix_spawn_file_actions_init(&actions));
    const std::unique_ptr<posix_spawn_file_actions_t, int (*)(posix_spawn_file_actions_t*)> owner(
        &actions, posix_spawn_file_actions_destroy);
    int number = 0;
    for (const Descriptor& stream : streams)
        check_start(posix_spawn_file_actions_adddup2(&actions, stream.get(), number++));
    check_start(posix_spawn_file_actions_addclosefrom_np(&actions, number));

    std::string flag = "--batch";
    const std::array<char*, 3> arguments{path.data(), flag.data(), nullptr};
    pid_t child = 0;
    if (const int code = posix_spawnp(&child, path.c_str(), &actions, nullptr, arguments.data(), environ); code != 0) {
        throw Error(fmt::format("cannot start {}: {}; install pdlb-features beside pdlb, or name it in PDLB_FEATURES",
                                path, std::generic_category().message(code)));
    }
    return child;
}

}  // namespace

FeaturesProcess::Child::~Child() {
    if (id == 0) return;
    if (!ended) kill(id, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(id, nullptr, 0));  // Fails, harmlessly, where SIGCHLD is ignored.
}

// The input is a file, so that we never write to a process that may be dead.
FeaturesProcess::FeaturesProcess(std::string_view input, std::chrono::milliseconds patience)
    : patience_(patience), errors_(file_in_memory("")) {
    const std::string path = locate_helper();
    {
        std::array<int, 2> ends{};
        check_start(pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno);
        output_ = Descriptor(ends[0]);
        const Descriptor write_end(ends[1]);
        child_.id =
            spawn_helper(path, {above_standard_streams(file_in_memory(input).get()),
                                above_standard_streams(write_end.get()), above_standard_streams(errors_.get())});
    }
    if (read_line() != batch_greeting()) {
        throw Error(fmt::format("{} is from another release of pdlb: install the one that came with this", path));
    }
}

std::string FeaturesProcess::read_line() {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point deadline = Clock::now() + patience_;
    std::array<char, 16384> block;
    std::size_t end = 0;
    while ((end = unread_.find('\n')) == std::string::npos) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
        pollfd wanted{output_.get(), POLLIN, 0};
        const int ready = poll(&wanted, 1, int(std::max<long>(left, 0)));
        if (ready < 0 && errno == EINTR) continue;
        if (ready <= 0) {
            throw Error(fmt::format("{} gave no answer within {}", helper_name,
                                    format_seconds(std::chrono::duration<double>(patience_).count())));
        }
        const ssize_t count = TEMP_FAILURE_RETRY(read(output_.get(), block.data(), block.size()));
        if (count <= 0) {
            child_.ended = count == 0;
            throw Error(fmt::format("{} ended without an answer{}", helper_name, last_words()));
        }
        unread_.append(block.data(), std::size_t(count));
    }
    std::string line = unread_.substr(0, end);
    unread_.erase(0, end + 1);
    return line;
}

std::string FeaturesProcess::last_words() const {
    std::array<char, 1000> text;
    const ssize_t count = pread(errors_.get(), text.data(), text.size(), 0);
    std::string_view words(text.data(), std::size_t(std::max<ssize_t>(count, 0)));
    while (words.ends_with('\n')) words.remove_suffix(1);
    return words.empty() ? "" : fmt::format(": {}", words);
}

}  // namespace pdlb::core
