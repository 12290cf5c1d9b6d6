#include "runtime/executor.hpp"

#include <fmt/core.h>

namespace pdlb::runtime {
namespace {

thread_local bool is_marked = false;

}  // namespace

ExecutorOptions with_defaults(ExecutorOptions options) {
    if (!options.warn) options.warn = [](const std::string& text) { fmt::print(stderr, "pdlb: warning: {}\n", text); };
    return options;
}

void mark_executor_thread() {
    is_marked = true;
}

bool is_executor_thread() {
    return is_marked;
}

}  // namespace pdlb::runtime
