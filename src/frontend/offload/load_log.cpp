#include "frontend/offload/load_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <condition_variable>
#include <nlohmann/json.hpp>

#include "support/files.hpp"
#include "support/printable.hpp"

namespace pdlb::offload {
namespace {

constexpr std::size_t most_logged_runs = 100'000;
constexpr std::array target_names{"original", "cpu", "gpu", "split"};

}  // namespace

void tell_user(const std::string& text) {
    std::fputs(printable("pdlb: " + text + "\n").c_str(), stderr);
}

void LoadLog::note_devices(const std::vector<DeviceInfo>& devices) {
    const std::lock_guard lock(mutex_);
    for (const DeviceInfo& device : devices) {
        if (std::ranges::count(report_.devices, device.id, &DeviceInfo::id) == 0) report_.devices.push_back(device);
    }
    busy_.resize(report_.devices.size());
    if (target_ == "live" && !display_.joinable())
        display_ = std::jthread(std::bind_front(&LoadLog::show_until_stopped, this));
}

void LoadLog::sample() {
    std::vector<report::RunningJob> running;
    running.reserve(running_.size());
    for (const auto& [number, job] : running_) running.push_back(job);
    meter_.sample(std::move(running), now_s());
}

void LoadLog::follow(runtime::Submission& job, std::span<const DeviceInfo> devices) {
    if (target_.empty()) return;
    const std::lock_guard outer(mutex_);
    std::vector<report::JobReport>& nests = report_.jobs;
    const auto nest = std::uint32_t(std::ranges::find(nests, job.job.name, &report::JobReport::name) - nests.begin());
    if (nest == nests.size()) nests.push_back({job.job.name});
    const std::size_t number = ++jobs_;
    std::vector<std::size_t> positions;
    for (const DeviceInfo& device : devices) {
        positions.push_back(
            std::size_t(std::ranges::find(report_.devices, device.id, &DeviceInfo::id) - report_.devices.begin()));
    }
    job.on_start = [this, number, nest, positions](const runtime::JobStart& start) {
        if (start.phase != runtime::JobStart::Phase::running) return;
        const std::lock_guard lock(mutex_);
        running_.insert({number, {nest, positions[start.device]}});
        sample();
    };
    job.on_finish = [this, number, positions, earlier = job.on_finish](const Outcome& outcome) {
        if (earlier) earlier(outcome);
        const std::lock_guard lock(mutex_);
        running_.erase(number);
        sample();
        for (const PartRun& part : report::runs_of(outcome))
            busy_[positions[part.device]].emplace_back(part.start_s - start_s_, part.end_s - start_s_);
    };
}

void LoadLog::add(NestRun run) {
    const std::lock_guard lock(mutex_);
    if (!target_.empty() && runs_.size() < most_logged_runs) runs_.push_back(std::move(run));
}

// Whole lines and no panel, since the program may be writing to the same terminal.
void LoadLog::show_until_stopped(const std::stop_token& stop) {
    std::unique_lock lock(mutex_);
    std::condition_variable_any never_notified;
    while (!never_notified.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
        sample();
        const report::Progress progress = meter_.progress(std::nullopt, now_s());
        tell_user(fmt::format("{:5.1f} s{}", progress.elapsed_s, report::format_loads(progress)));
    }
}

void LoadLog::save() const {
    using Json = nlohmann::ordered_json;
    Json devices = Json::array();
    for (std::size_t device = 0; device < busy_.size(); ++device) {
        devices.push_back({{"id", report_.devices[device].id},
                           {"name", report_.devices[device].name},
                           {"busy_s", report::union_length(busy_[device])},
                           {"busy", busy_[device]}});
    }
    Json nests = Json::array();
    for (const NestRun& run : runs_) {
        nests.push_back({{"place", run.place},
                         {"way", target_names.at(std::size_t(in_program(run.target)))},
                         {"process", run.process},
                         {"reason", run.reason.empty() ? Json() : Json(run.reason)},
                         {"start_s", run.start_s - start_s_},
                         {"end_s", run.end_s - start_s_},
                         {"opening_s", run.opening_s},
                         {"kept_bytes", run.kept_bytes}});
    }
    const Json all{{"version", 1}, {"elapsed_s", now_s() - start_s_}, {"devices", devices}, {"nests", nests}};
    write_file_atomically(target_, all.dump(1, ' ', false, Json::error_handler_t::replace) + "\n");
}

void LoadLog::close() {
    display_ = {};
    const std::lock_guard lock(mutex_);
    if (target_.empty()) return;
    if (target_ != "live") return save();
    report::Progress whole;
    for (std::size_t device = 0; device < busy_.size(); ++device)
        whole.devices.push_back(
            {report_.devices[device].id, report::union_length(busy_[device]) / (now_s() - start_s_)});
    tell_user("in all" + (busy_.empty() ? ", no nest ran on a device" : report::format_loads(whole)));
}

}  // namespace pdlb::offload
