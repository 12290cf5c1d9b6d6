#pragma once

#include <cstdint>
#include <random>

#include "schedule/sharing/uptime.hpp"

namespace pdlb::sim {

/// A battery as `Scenario::battery_s` describes it, which reports each 1% that it loses.
class InventedBattery {
public:
    InventedBattery(double mean_life_s, std::uint64_t seed)
        : random_(seed),
          hundredths_(std::uniform_int_distribution(30, 100)(random_)),
          mean_step_s_(mean_life_s / 100 * std::uniform_real_distribution(0.5, 1.5)(random_)),
          step_s_(draw_step_s()) {
        estimate_.note(charge(), 0);
    }

    double charge() const { return hundredths_ / 100.0; }
    double uptime_s(double now_s) const { return estimate_.uptime_s(now_s); }
    double next_report_s() const { return since_s_ + step_s_ / drain_; }

    void set_busy(bool is_busy, double now_s) {
        step_s_ = std::max(0.0, step_s_ - (now_s - since_s_) * drain_);
        since_s_ = now_s;
        drain_ = is_busy ? 1 : idle_drain;
    }
    /// Call at `next_report_s`.
    void report(double now_s) {
        --hundredths_;
        step_s_ = draw_step_s();
        since_s_ = now_s;
        estimate_.note(charge(), now_s);
    }

private:
    static constexpr double idle_drain = 1.0 / 3;
    static constexpr double unevenness = 0.5;

    double draw_step_s() {
        return mean_step_s_ * std::lognormal_distribution(-unevenness * unevenness / 2, unevenness)(random_);
    }

    std::mt19937_64 random_;
    int hundredths_;
    double mean_step_s_;
    double step_s_;  // What is left of this 1%, in seconds of a busy node.
    double since_s_ = 0;
    double drain_ = idle_drain;
    schedule::UptimeEstimate estimate_;
};

}  // namespace pdlb::sim
