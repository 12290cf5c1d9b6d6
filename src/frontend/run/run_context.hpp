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

    /// Prints what a command has printed. False if its stdout is lost.
    bool print_captured(const CapturedOutput& out, const CapturedOutput& err) {
        const bool is_printed = console.write_captured(options.prints_results() ? stderr : stdout, out);
        console.write_captured(stderr, err);
        return is_printed;
    }
};

}  // namespace pdlb::run
