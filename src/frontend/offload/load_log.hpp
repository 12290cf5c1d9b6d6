#pragma once

#include <map>
#include <mutex>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "frontend/offload/settings.hpp"
#include "report/progress_meter.hpp"
#include "runtime/local_executor.hpp"
#include "support/clock.hpp"

namespace pdlb::offload {

/// One call of a nest. Times are by now_s().
struct NestRun {
    std::string place;
    Target target = Target::original;
    std::string reason;  ///< Why the original loops ran.
    double start_s = 0;
    double end_s = 0;
    double opening_s = 0;             ///< The part that went to opening devices and building programs.
    const char* process = "program";  ///< Or "worker", or "service".
    std::size_t kept_bytes = 0;       ///< Of the inputs that an earlier call had sent.
};

/// Writes a line on stderr. A closed or full stream is no error.
void tell_user(const std::string& text);

/// Shows the devices' load while a program runs, or saves it at the end. Safe from any thread.
class LoadLog {
public:
    /// `target` is OffloadSettings::load.
    explicit LoadLog(std::string target) : target_(std::move(target)) {}

    void note_devices(const std::vector<DeviceInfo>& devices);
    /// Adds to the job's callbacks. `devices` are those of its executor, and have been noted.
    void follow(runtime::Submission& job, std::span<const DeviceInfo> devices);
    void add(NestRun run);
    /// Throws Error.
    void close();

private:
    void sample();
    void show_until_stopped(const std::stop_token& stop);
    void save() const;

    const std::string target_;
    const double start_s_ = now_s();
    std::mutex mutex_;
    report::RunReport report_;  // It has the devices, and one job to stand for all those of each nest.
    report::ProgressMeter meter_{report_, start_s_};
    std::size_t jobs_ = 0;
    std::multimap<std::size_t, report::RunningJob> running_;  // By the job's number.
    std::vector<std::vector<std::pair<double, double>>>
        busy_;  // By device: its jobs' starts and ends, from `start_s_`.
    std::vector<NestRun> runs_;
    std::jthread display_;
};

}  // namespace pdlb::offload
