#pragma once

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
