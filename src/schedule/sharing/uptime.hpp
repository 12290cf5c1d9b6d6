#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>

namespace pdlb::schedule {

/// How long a battery will last. Each fall in its charge gives a rate of discharge, and so a time at which it would be
/// empty; the estimate is the mean of those times. Charges run from 0 to 1.
class UptimeEstimate {
public:
    /// For each reading, changed or not. A rise forgets all earlier ones.
    void note(double charge, double now_s) {
        if (charge_ && charge > *charge_) *this = {};
        if (charge_ && charge < *charge_) {
            if (fell_s_) {
                sum_of_ends_s_ += now_s + charge * (now_s - *fell_s_) / (*charge_ - charge);
                ++ends_;
            }
            fell_s_ = now_s;
        }
        charge_ = charge;
    }

    /// Infinite before any reading. Until there is a rate, a full battery is taken to last four hours.
    double uptime_s(double now_s) const {
        constexpr double assumed_life_s = 4 * 3600;
        if (ends_ > 0) return std::max(0.0, sum_of_ends_s_ / double(ends_) - now_s);
        return charge_ ? *charge_ * assumed_life_s : HUGE_VAL;
    }

private:
    std::optional<double> charge_;
    std::optional<double> fell_s_;  // The first reading is no fall: it may come at any time between two.
    double sum_of_ends_s_ = 0;
    std::size_t ends_ = 0;
};

}  // namespace pdlb::schedule
