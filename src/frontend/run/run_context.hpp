#pragma once

#include "frontend/run/console.hpp"
#include "frontend/run/run_options.hpp"
#include "frontend/run/stop_signals.hpp"

namespace pdlb::run {

/// What the parts of one process's run share. It outlives them all.
struct RunContext {
    const RunOptions& options;
    const io::JobFile& file;
    StopSignals& signals;
    Console console;
};

}  // namespace pdlb::run
