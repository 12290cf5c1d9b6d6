#pragma once

#include <cstddef>

namespace pdlb::device {

/// The time of one kernel's launches, of which only some are timed: on a GPU, timing a launch costs several times as
/// much as making it.
class LaunchTimes {
public:
    /// Whether the launch with this number, from 0, is one of the first few, which are all timed.
    static bool is_early(std::size_t number) { return number < 4; }
    /// Whether it is timed as a sample of the others.
    static bool is_sampled(std::size_t number) {
        constexpr std::size_t period = 29;  // A prime, so as not to fall in step with a job's own loops.
        return number % period == period / 2;
    }

    /// A time that is no sample, such as that of an early launch or a trial, counts for itself only.
    void add(double seconds, bool is_sample) {
        (is_sample ? sampled_s_ : others_s_) += seconds;
        ++(is_sample ? samples_ : others_);
    }
    bool is_empty() const { return samples_ + others_ == 0; }
    double total_s(std::size_t launches) const {
        if (is_empty()) return 0;
        const double each_s = samples_ > 0 ? sampled_s_ / double(samples_) : others_s_ / double(others_);
        return others_s_ + each_s * double(launches - others_);
    }

private:
    double sampled_s_ = 0;
    std::size_t samples_ = 0;
    double others_s_ = 0;
    std::size_t others_ = 0;
};

}  // namespace pdlb::device
