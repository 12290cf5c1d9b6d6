#include "frontend/offload/load_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "report/run_report.hpp"
#include "support/clock.hpp"
#include "support/files.hpp"
#include "support/printable.hpp"

namespace pdlb::offload {
namespace {

constexpr std::size_t most_logged_runs = 100'000;
constexpr std::array target_names{"original", "cpu", "gpu", "split"};

}  // namespace

LoadLog::LoadLog(std::string target) : target_(std::move(target)), start_s_(now_s()) {}

void LoadLog::note_devices(const std::vector<DeviceInfo>& devices) {
    const std::lock_guard lock(mutex_);
    devices_ = devices;
    if (target_ == "live") display_ = std::thread([this] { show_until_closed(); });
}

void LoadLog::follow(runtime::Submission& job) {
    const std::lock_guard outer(mutex_);
    if (target_.empty()) return;
    const std::size_t number = ++jobs_;
    latest_place_ = job.job.name;
    const auto is_open = [number](const Interval& each) { return each.job == number && each.end_s == HUGE_VAL; };
    job.on_start = [this, number](const runtime::JobStart& start) {
        const std::lock_guard lock(mutex_);
        if (start.phase == runtime::JobStart::Phase::running)
            intervals_.push_back({start.device, now_s(), HUGE_VAL, number});
    };
    job.on_finish = [this, number, is_open, earlier = job.on_finish](const Outcome& outcome) {
        if (earlier) earlier(outcome);
        const std::lock_guard lock(mutex_);
        std::erase_if(intervals_, is_open);
        for (const PartRun& part : outcome.parts) intervals_.push_back({part.device, part.start_s, part.end_s, number});
        if (outcome.parts.empty() && outcome.device)
            intervals_.push_back({*outcome.device, outcome.start_s, outcome.end_s, number});
    };
}

void LoadLog::add(NestRun run) {
    const std::lock_guard lock(mutex_);
    if (!target_.empty() && runs_.size() < most_logged_runs) runs_.push_back(std::move(run));
}

double LoadLog::busy_s(std::size_t device, double from_s, double to_s) const {
    std::vector<std::pair<double, double>> spans;
    for (const Interval& each : intervals_) {
        if (each.device == device && each.end_s > from_s)
            spans.emplace_back(std::max(each.start_s, from_s), std::min(each.end_s, to_s));
    }
    return report::union_length(std::move(spans));
}

std::string LoadLog::load_line(double from_s, double to_s) const {
    std::string line;
    for (std::size_t device = 0; device < devices_.size(); ++device) {
        line += fmt::format("  {} {:3.0f}%", devices_[device].id, 100 * busy_s(device, from_s, to_s) / (to_s - from_s));
    }
    return line;
}

// Whole lines, since the program may be writing to the same terminal.
void LoadLog::show_until_closed() {
    std::unique_lock lock(mutex_);
    for (double from_s = now_s(); !closing_.wait_for(lock, std::chrono::seconds(1), [&] { return is_closed_; });) {
        const double to_s = now_s();
        fmt::print(stderr, "pdlb: {:5.1f} s{}  {}\n", to_s - start_s_, load_line(from_s, to_s),
                   printable(latest_place_));
        from_s = to_s;
    }
}

void LoadLog::save() const {
    using Json = nlohmann::ordered_json;
    const double end_s = now_s();
    Json devices = Json::array();
    for (std::size_t device = 0; device < devices_.size(); ++device) {
        Json spans = Json::array();
        for (const Interval& each : intervals_) {
            if (each.device == device)
                spans.push_back({each.start_s - start_s_, std::min(each.end_s, end_s) - start_s_});
        }
        devices.push_back({{"id", devices_[device].id},
                           {"name", devices_[device].name},
                           {"busy_s", busy_s(device, start_s_, end_s)},
                           {"busy", spans}});
    }
    Json nests = Json::array();
    for (const NestRun& run : runs_) {
        nests.push_back({{"place", run.place},
                         {"way", target_names.at(std::size_t(run.target))},
                         {"reason", run.reason.empty() ? Json() : Json(run.reason)},
                         {"start_s", run.start_s - start_s_},
                         {"end_s", run.end_s - start_s_},
                         {"opening_s", run.opening_s}});
    }
    const Json all{{"version", 1}, {"elapsed_s", end_s - start_s_}, {"devices", devices}, {"nests", nests}};
    write_file_atomically(target_, all.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

void LoadLog::close() {
    std::unique_lock lock(mutex_);
    is_closed_ = true;
    if (target_ == "live") {
        fmt::print(stderr, "pdlb: in all{}\n",
                   devices_.empty() ? ", no nest ran on a device" : load_line(start_s_, now_s()));
    } else if (!target_.empty()) {
        save();
    }
    lock.unlock();
    closing_.notify_all();
    if (display_.joinable()) display_.join();
}

}  // namespace pdlb::offload
