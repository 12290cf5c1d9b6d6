#pragma once

#include <cstddef>
#include <optional>

namespace pdlb::schedule {

/// How long a battery will last. Each fall in its charge gives a rate of discharge, and so a time at which it would be
/// empty; the estimate is the mean of those times. Charges run from 0 to 1.
class UptimeEstimate {
public:
    /// For each reading, changed or not. A rise forgets all earlier ones.
    void note(double charge, double now_s);
    /// Infinite before any reading. Until there is a rate, a full battery is taken to last four hours.
    double uptime_s(double now_s) const;

private:
    std::optional<double> charge_;
    std::optional<double> fell_s_;  // The first reading is no fall: it may come at any time between two.
    double sum_of_ends_s_ = 0;
    std::size_t ends_ = 0;
};

}  // namespace pdlb::schedule
