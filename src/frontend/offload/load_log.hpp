#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "frontend/offload/settings.hpp"
#include "runtime/local_executor.hpp"

namespace pdlb::offload {

/// One call of a nest. Times are by now_s().
struct NestRun {
    std::string place;
    Target target = Target::original;
    std::string reason;  ///< Why the original loops ran.
    double start_s = 0;
    double end_s = 0;
    double opening_s = 0;  ///< The part that went to opening devices and building programs.
};

/// Shows the devices' load while a program runs, or saves it at the end. Safe from any thread.
class LoadLog {
public:
    /// `target` is OffloadSettings::load.
    explicit LoadLog(std::string target);

    void note_devices(const std::vector<DeviceInfo>& devices);
    /// Adds to the job's callbacks.
    void follow(runtime::Submission& job);
    void add(NestRun run);
    /// Throws Error.
    void close();

private:
    struct Interval {
        std::size_t device;
        double start_s;
        double end_s;  // Infinite while its job runs.
        std::size_t job;
    };

    double busy_s(std::size_t device, double from_s, double to_s) const;
    std::string load_line(double from_s, double to_s) const;
    void show_until_closed();
    void save() const;

    const std::string target_;
    const double start_s_;
    std::mutex mutex_;
    std::condition_variable closing_;
    bool is_closed_ = false;
    std::vector<DeviceInfo> devices_;
    std::vector<Interval> intervals_;
    std::vector<NestRun> runs_;
    std::size_t jobs_ = 0;
    std::string latest_place_;
    std::thread display_;
};

}  // namespace pdlb::offload
