#pragma once

#include <atomic>
#include <mutex>

namespace pdlb::device {

/// Lets a GPU's lanes into its driver one at a time. The driver has one lock, and threads that contend for it sleep at
/// every call, which makes a launch 4× slower. Here they spin for the few microseconds of a call.
///
/// It is only advisory: a thread that has waited too long goes ahead, so a call that blocks holds up no other lane.
class DriverGate {
public:
    enum class Urgency { low, high };

    /// One call into the driver, or a few.
    class Turn {
    public:
        explicit Turn(DriverGate& gate, Urgency urgency = Urgency::high);
        Turn(const Turn&) = delete;
        Turn& operator=(const Turn&) = delete;
        ~Turn() { gate_.is_taken_.store(false, std::memory_order_release); }

    private:
        DriverGate& gate_;
    };

    /// A gate that is not `in_use` stops nobody.
    explicit DriverGate(bool in_use) : in_use_(in_use) {}

    /// For a long run of launches, each a turn of low urgency. Runs follow each other, which keeps the driver's state
    /// in one core's cache, and only the next in line spins.
    void lock();
    void unlock() { has_run_.store(false, std::memory_order_release); }

private:
    const bool in_use_;
    std::atomic<bool> is_taken_ = false;
    std::atomic<unsigned> urgent_waiters_ = 0;
    std::atomic<bool> has_run_ = false;
    std::mutex next_run_;
};

}  // namespace pdlb::device
