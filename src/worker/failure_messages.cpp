#include "worker/failure_messages.hpp"

#include <fmt/core.h>

#include <csignal>
#include <cstring>

#include "support/text.hpp"

namespace pdlb::worker {
namespace {

std::string_view likely_cause(int signal) {
    switch (signal) {
        case SIGKILL:
            return "the machine most likely ran out of memory: make the job smaller";
        case SIGFPE:
            return "a kernel most likely divides an integer by zero";
        case SIGILL:
        case SIGTRAP:
            return "a kernel most likely does something undefined, such as using a null pointer or not returning a "
                   "value";
        case SIGABRT:
            return "the driver gave up, and may have printed why";
        default:
            return "a kernel most likely reads or writes outside a buffer, or its private arrays overflow the stack: "
                   "check its indices against the buffers' shapes and the global size";
    }
}

}  // namespace

std::string describe_crash(ProcessExit exit, const std::string& device) {
    return fmt::format("it crashed on {}, running alone ({}): {}", device, describe_exit(exit),
                       likely_cause(exit.signal));
}

std::string describe_lost_device(const std::string& device, const std::string& error) {
    return fmt::format("it crashed {}, running alone: a kernel most likely reads or writes outside a buffer.\n{}",
                       device, error);
}

std::string describe_timeout(double timeout_s, const std::string& device) {
    return fmt::format(
        "it was stopped after more than its timeout of {}, alone on {}: look for a loop that never "
        "ends, or raise the timeout",
        format_seconds(timeout_s), device);
}

std::string describe_unrepeatable(ProcessExit exit, std::size_t limit_bytes) {
    return fmt::format(
        "its worker process ended while it ran ({}), through its own fault or another job's. It cannot go on in a new "
        "one, since its host code has given the device more than {} of data and steps: submit it again",
        describe_exit(exit), format_bytes(limit_bytes));
}

}  // namespace pdlb::worker
