#include "device/opencl/driver_gate.hpp"

#include <chrono>

#include "support/spin_wait.hpp"

namespace pdlb::device {
namespace {

constexpr double longest_usual_run_s = 3e-3;
constexpr double longest_deference_s = 20e-6;

bool take_flag(std::atomic<bool>& flag) {
    return !flag.load(std::memory_order_relaxed) && !flag.exchange(true, std::memory_order_acquire);
}

}  // namespace

DriverGate::Turn::Turn(DriverGate& gate, Urgency urgency) : gate_(gate) {
    if (!gate.in_use_) return;
    const unsigned urgent = urgency == Urgency::high ? 1 : 0;
    if (urgent == 0) spin_until([&] { return gate.urgent_waiters_ == 0; }, longest_deference_s);
    if (take_flag(gate.is_taken_)) return;
    gate.urgent_waiters_ += urgent;
    spin_until([&] { return take_flag(gate.is_taken_); });
    gate.urgent_waiters_ -= urgent;
}

void DriverGate::lock() {
    if (!in_use_) return;
    const std::lock_guard next(next_run_);
    if (spin_until([&] { return take_flag(has_run_); }, longest_usual_run_s)) return;
    while (!take_flag(has_run_)) std::this_thread::sleep_for(std::chrono::duration<double>(waking_s));
}

}  // namespace pdlb::device
