#include "kernel/analysis/features_process.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "kernel/analysis/analysis_json.hpp"
#include "pdlb/error.hpp"
#include "support/settings.hpp"
#include "support/text.hpp"

namespace pdlb::kernel {
namespace {

constexpr const char* helper_name = "pdlb-features";

void check_start(int code) {
    if (code != 0) throw Error(fmt::format("cannot start {}: {}", helper_name, std::generic_category().message(code)));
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

}  // namespace

// The input is a file, so that we never write to a process that may be dead.
FeaturesProcess::FeaturesProcess(std::string_view input, std::chrono::milliseconds timeout)
    : timeout_(timeout), errors_(file_in_memory("")) {
    const std::string chosen(env::pdlb_features.value());
    const std::string path = !chosen.empty() ? chosen : locate_program(helper_name);
    try {
        std::array<int, 2> ends{};
        check_start(pipe2(ends.data(), O_CLOEXEC) == 0 ? 0 : errno);
        output_ = Descriptor(ends[0]);
        const Descriptor write_end(ends[1]);
        const Descriptor source = file_in_memory(input);
        child_.emplace(ChildProcess::Start{path, {path, "--batch"}, {source.get(), write_end.get(), errors_.get()}});
    } catch (const std::system_error& error) {
        throw Error(fmt::format("cannot start {}: {}; install pdlb-features beside pdlb, or name it in PDLB_FEATURES",
                                path, error.code().message()));
    }
    if (read_line() != batch_greeting()) {
        throw Error(fmt::format("{} is from another release of pdlb: install the one that came with this", path));
    }
}

std::string FeaturesProcess::read_line() {
    using Clock = std::chrono::steady_clock;
    const Clock::time_point deadline = Clock::now() + timeout_;
    std::array<char, 16384> block;
    std::size_t end = 0;
    while ((end = unread_.find('\n')) == std::string::npos) {
        const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
        pollfd wanted{output_.get(), POLLIN, 0};
        const int ready = poll(&wanted, 1, int(std::max<long>(left, 0)));
        if (ready < 0 && errno == EINTR) continue;
        if (ready <= 0) {
            throw Error(fmt::format("{} gave no answer within {}", helper_name,
                                    format_seconds(std::chrono::duration<double>(timeout_).count())));
        }
        const ssize_t count = TEMP_FAILURE_RETRY(read(output_.get(), block.data(), block.size()));
        if (count <= 0) throw Error(fmt::format("{} ended without an answer{}", helper_name, last_words()));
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

}  // namespace pdlb::kernel
