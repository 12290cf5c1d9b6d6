#pragma once

#include <chrono>

namespace pdlb::inline support {

/// Seconds on the machine's monotonic clock, which all its processes share.
inline double now_s() {
    return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// Times consecutive phases.
class Stopwatch {
public:
    /// Seconds since the last lap, or since construction.
    double lap() {
        const double start = start_;
        start_ = now_s();
        return start_ - start;
    }

private:
    double start_ = now_s();
};

}  // namespace pdlb::inline support
