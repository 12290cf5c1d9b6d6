#pragma once

#include <utility>

#include "support/files.hpp"

namespace pdlb::run {

/// Turns SIGINT, SIGTERM and SIGHUP into events, for the rest of the process's life. They stay blocked in a worker, so
/// that a Ctrl-C, which reaches both, is not taken for a crash. Make it before any thread.
class StopSignals {
public:
    /// Until there is a StopSignals, these signals end the process at once, with 128 + N.
    static void exit_on_any();

    StopSignals();

    /// The first that has come, or zero.
    int received();
    /// Whether the process was continued, as after Ctrl-Z, since the last call.
    bool take_continued() { return received() == 0 && std::exchange(continued_, false); }
    /// Readable when `received` may have changed.
    int descriptor() const { return descriptor_.get(); }

private:
    Descriptor descriptor_;
    int received_ = 0;
    bool continued_ = false;
};

}  // namespace pdlb::run
