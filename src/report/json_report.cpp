#include "report/json_report.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "base/text.hpp"

// The text is written job by job: a tree of 100,000 jobs would take several times the memory of the run.

namespace pdlb::core {
namespace {

constexpr std::size_t report_block_bytes = 1U << 16U;

/// Bytes that are not UTF-8, as a compiler or a file's name may hold, become U+FFFD.
std::string json_text(std::string_view text) {
    return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string json_real(double value) {
    return std::isfinite(value) ? fmt::format("{}", value) : "null";
}

std::string json_value(const Value& value) {
    const auto* number = std::get_if<Number>(&value);
    return number != nullptr && std::isfinite(*number) ? format_number(*number) : json_text(format_value(value));
}

/// `value` is JSON already.
class ObjectText {
public:
    ObjectText& add(std::string_view key, std::string_view value) {
        text_.append(text_.size() > 1 ? ", \"" : "\"").append(key).append("\": ").append(value);
        return *this;
    }
    ObjectText& add_escaping(std::string_view key, std::string_view value) {
        const std::string quoted = json_text(key);
        return add(std::string_view(quoted).substr(1, quoted.size() - 2), value);
    }
    std::string open_text() const { return text_; }
    std::string text() const { return text_ + '}'; }

private:
    std::string text_ = "{";
};

std::string json_timing(const Timing& timing) {
    ObjectText kernels;
    for (const KernelTime& kernel : timing.kernels) {
        kernels.add_escaping(kernel.kernel, ObjectText()
                                                .add("launches", std::to_string(kernel.launches))
                                                .add("seconds", json_real(kernel.seconds))
                                                .text());
    }
    return ObjectText()
        .add("upload_s", json_real(timing.upload_s))
        .add("steps_s", json_real(timing.steps_s))
        .add("download_s", json_real(timing.download_s))
        .add("deliver_s", json_real(timing.deliver_s))
        .add("kernels", kernels.text())
        .add("first_launch", timing.first_launch ? "true" : "false")
        .add("contended", timing.contended ? "true" : "false")
        .add("batched", timing.batched ? "true" : "false")
        .text();
}

std::string json_job(const JobReport& job, const std::vector<DeviceInfo>& devices) {
    const Outcome& outcome = job.outcome;
    ObjectText params;
    for (const auto& [name, value] : job.params) params.add_escaping(name, json_value(value));
    ObjectText values;
    for (const NamedArray& array : job.values) values.add_escaping(array.name, format_values(array));
    ObjectText predicted;
    ObjectText basis;
    for (std::size_t device = 0; device < outcome.predicted.size(); ++device) {
        if (!outcome.predicted[device]) continue;
        predicted.add(devices[device].id, json_real(outcome.predicted[device]->total_s()));
        basis.add(devices[device].id, fmt::format("\"{}\"", basis_name(outcome.predicted[device]->basis)));
    }
    const bool timed = job.has_times();
    return ObjectText()
        .add("name", json_text(job.name))
        .add("params", params.text())
        .add("status", fmt::format("\"{}\"", to_string(outcome.status)))
        .add("device", outcome.device ? '"' + devices[*outcome.device].id + '"' : "null")
        .add("lane", timed ? std::to_string(outcome.lane) : "null")
        .add("stolen", outcome.stolen ? "true" : "false")
        .add("attempts", std::to_string(job.attempts))
        .add("start_s", timed ? json_real(outcome.start_s) : "null")
        .add("end_s", timed ? json_real(outcome.end_s) : "null")
        .add("timing", outcome.status == Status::done ? json_timing(outcome.timing) : "null")
        .add("predicted_s", predicted.text())
        .add("predicted_basis", basis.text())
        .add("values", values.text())
        .add("error", outcome.error.empty() ? "null" : json_text(outcome.error))
        .text();
}

std::string json_device(const DeviceInfo& device, const RunFigures::Device& figures) {
    return ObjectText()
        .add("id", json_text(device.id))
        .add("name", json_text(device.name))
        .add("kind", device.kind == DeviceKind::cpu ? "\"cpu\"" : "\"gpu\"")
        .add("platform", json_text(device.platform))
        .add("driver", json_text(device.driver))
        .add("lanes", std::to_string(device.lanes))
        .add("busy_s", json_real(figures.busy_s))
        .add("jobs", std::to_string(figures.jobs))
        .text();
}

}  // namespace

void write_json_report(File& file, const RunReport& report) {
    const RunFigures figures(report);
    std::vector<std::string> devices;
    for (std::size_t device = 0; device < report.devices.size(); ++device) {
        devices.push_back("\n  " + json_device(report.devices[device], figures.devices[device]));
    }
    std::string block = ObjectText()
                            .add("version", "1")
                            .add("policy", json_text(report.policy))
                            .add("dry_run", report.dry_run ? "true" : "false")
                            .add("makespan_s", json_real(figures.makespan_s))
                            .add("process_s", json_real(report.process_s))
                            .add("throughput_jobs_per_s", json_real(figures.throughput_jobs_per_s))
                            .add("utilization", json_real(figures.utilization))
                            .add("restarts", std::to_string(report.restarts))
                            .open_text();
    block += ",\n \"devices\": [" + join(devices, ",") + "],\n \"jobs\": [";
    for (const JobReport& job : report.jobs) {
        block.append(&job == report.jobs.data() ? "\n  " : ",\n  ").append(json_job(job, report.devices));
        if (block.size() < report_block_bytes) continue;
        file.write(block);
        block.clear();
    }
    file.write(block + "]}\n");
}

}  // namespace pdlb::core
