#pragma once

#include <fmt/core.h>

#include <atomic>
#include <string_view>

namespace pdlb::inline support {

/// `info` is for what happens a few times in a run, and `debug` for what happens to each job or program.
enum class LogLevel { debug, info, warn, off };

inline std::atomic<LogLevel> log_level = LogLevel::warn;

/// Sets the level from PDLB_LOG, as each executor does when it is made. Throws InputError for a wrong value.
void configure_log();

/// Writes one line to stderr, from any thread. It leaves errno, stdio and signals as they were.
void write_log(LogLevel level, const char* group, std::string_view text);

}  // namespace pdlb::inline support

/// As in `PDLB_LOG(debug, "build", "{} is built", name)`. The arguments are evaluated only if the line is written.
/// The groups are device, schedule, wait, build, rewrite, memory, worker and pool.
#define PDLB_LOG(level, group, ...)                                                        \
    do {                                                                                   \
        if (::pdlb::LogLevel::level >= ::pdlb::log_level.load(std::memory_order_relaxed))  \
            ::pdlb::write_log(::pdlb::LogLevel::level, group, ::fmt::format(__VA_ARGS__)); \
    } while (false)
