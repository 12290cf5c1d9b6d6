#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>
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

/// Waits for `condition`, and keeps no core busy for long.
template <class Condition>
void poll_until(const Condition& condition) {
    constexpr double shortest_sleep_s = 60e-6;  // A sleep takes at least this long, so shorter waits only yield.
    constexpr double longest_sleep_s = 1e-3;
    constexpr double between_looks_s = 8e-6;
    for (const double start_s = now_s(); !condition();) {
        const double waited_s = now_s() - start_s;
        if (waited_s < shortest_sleep_s) {
            spin_until([] { return false; }, between_looks_s);
        } else {  // In proportion, so that the sleep adds little to the wait.
            std::this_thread::sleep_for(std::chrono::duration<double>(std::min(waited_s / 12, longest_sleep_s)));
        }
    }
}

/// For a lock that is only ever held briefly, where a sleep would take far longer than the wait.
class SpinningMutex {
public:
    void lock() {
        if (!spin_until([this] { return mutex_.try_lock(); })) mutex_.lock();
    }
    void unlock() { mutex_.unlock(); }

private:
    std::mutex mutex_;
};

}  // namespace pdlb::inline support
