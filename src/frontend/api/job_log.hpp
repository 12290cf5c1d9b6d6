#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <string>
#include <string_view>

#include "report/run_report.hpp"

namespace pdlb::api {

/// How a pool's last jobs ended, for its report. Safe from any thread.
class JobLog {
public:
    JobLog(std::string policy, std::vector<DeviceInfo> devices, double opened_s)
        : policy_(std::move(policy)), devices_(std::move(devices)), opened_s_(opened_s) {}

    /// Until then, `add` does nothing.
    void start() { is_started_ = true; }
    void add(const std::string& name, const Outcome& outcome);
    /// Throws InputError for a format that pdlb_report_text does not name.
    std::string text(std::string_view format) const;

private:
    report::RunReport snapshot() const;

    const std::string policy_;
    const std::vector<DeviceInfo> devices_;
    const double opened_s_;
    std::atomic<bool> is_started_ = false;

    mutable std::mutex mutex_;
    std::deque<report::JobReport> jobs_;
    std::size_t count_ = 0;
};

}  // namespace pdlb::api
