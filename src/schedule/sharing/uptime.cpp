#include "schedule/sharing/uptime.hpp"

#include <algorithm>
#include <cmath>

namespace pdlb::schedule {

void UptimeEstimate::note(double charge, double now_s) {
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

double UptimeEstimate::uptime_s(double now_s) const {
    constexpr double assumed_life_s = 4 * 3600;
    if (ends_ > 0) return std::max(0.0, sum_of_ends_s_ / double(ends_) - now_s);
    return charge_ ? *charge_ * assumed_life_s : HUGE_VAL;
}

}  // namespace pdlb::schedule
