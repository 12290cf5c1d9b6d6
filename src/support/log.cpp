#include "support/log.hpp"

#include <fcntl.h>
#include <spdlog/logger.h>
#include <spdlog/sinks/base_sink.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>

#include "pdlb/error.hpp"
#include "support/clock.hpp"
#include "support/printable.hpp"
#include "support/settings.hpp"

namespace pdlb::inline support {
namespace {

/// spdlog's own sinks use the program's stdio, and would let a closed pipe end the program.
class StderrSink final : public spdlog::sinks::base_sink<spdlog::details::null_mutex> {
    void sink_it_(const spdlog::details::log_msg& message) override {
        // With stderr closed, its number may have gone to a file of pdlb's, all of which close on exec.
        if (fcntl(STDERR_FILENO, F_GETFD) != 0) return;
        spdlog::memory_buf_t line;
        formatter_->format(message, line);
        sigset_t raised;
        sigset_t earlier;
        sigset_t pending;
        sigemptyset(&raised);
        for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&raised, number);
        pthread_sigmask(SIG_BLOCK, &raised, &earlier);
        sigpending(&pending);
        if (TEMP_FAILURE_RETRY(write(STDERR_FILENO, line.data(), line.size())) < 0 &&
            (errno == EPIPE || errno == EFBIG))
            discard_signal(errno == EPIPE ? SIGPIPE : SIGXFSZ, pending);
        pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
    }
    void flush_() override {}

    static void discard_signal(int number, const sigset_t& pending_before) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        const timespec at_once{};
        if (sigismember(&pending_before, number) == 0) sigtimedwait(&only, nullptr, &at_once);
    }
};

}  // namespace

void configure_log() {
    constexpr std::array<std::string_view, 4> names{"debug", "info", "warn", "off"};
    const std::string_view given = env::pdlb_log.value();
    const auto* const found = std::ranges::find(names, given.empty() ? "warn" : given);
    if (found == names.end())
        throw InputError(fmt::format("PDLB_LOG is '{}': make it debug, info, warn or off", printable(given)));
    log_level = LogLevel(found - names.begin());
}

void write_log(LogLevel level, const char* group, std::string_view text) {
    constexpr std::array levels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn, spdlog::level::off};
    const int earlier_errno = errno;
    // Each line has its own logger, so that none is locked at a fork or destroyed before the last line at exit.
    spdlog::logger logger(group, std::make_shared<StderrSink>());
    logger.set_level(spdlog::level::debug);
    logger.set_pattern("pdlb: %l: %v");
    std::string line = printable(text);
    if (log_level < LogLevel::warn) {
        // The clock is the one that all processes share. A time of day would set the program's time zone variables.
        std::ranges::replace(line, '\n', ' ');
        line = fmt::format("{:.6f} {}[{}] {}: {}", now_s(), printable(program_invocation_short_name), getpid(), group,
                           line);
    }
    logger.log(levels.at(std::size_t(level)), line);
    errno = earlier_errno;
}

}  // namespace pdlb::inline support
