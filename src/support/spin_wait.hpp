#pragma once

#include <thread>

#include "support/clock.hpp"

namespace pdlb::inline support {

/// Waking a thread can take this long, so shorter waits spin.
constexpr double waking_s = 150e-6;

/// Watches for `condition` without sleeping. False if `seconds` passed first.
template <class Condition>
bool spin_until(const Condition& condition, double seconds = waking_s) {
    if (condition()) return true;
    for (const double end_s = now_s() + seconds; !condition(); std::this_thread::yield()) {
        if (now_s() > end_s) return false;
    }
    return true;
}

}  // namespace pdlb::inline support
