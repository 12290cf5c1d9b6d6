#include "runtime/executor.hpp"

#include "support/log.hpp"

namespace pdlb::runtime {
namespace {

thread_local bool is_marked = false;

}  // namespace

ExecutorOptions with_defaults(ExecutorOptions options) {
    configure_log();
    if (!options.warn) options.warn = [](const std::string& text) { PDLB_LOG(warn, "pool", "{}", text); };
    return options;
}

void mark_executor_thread() {
    is_marked = true;
}

bool is_executor_thread() {
    return is_marked;
}

}  // namespace pdlb::runtime
