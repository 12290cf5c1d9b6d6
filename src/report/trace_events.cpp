#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "report/json_text.hpp"
#include "report/report_formats.hpp"
#include "report/timeline.hpp"

namespace pdlb::report {
namespace {

/// Each device is a process, and each of its lanes a thread. Perfetto keeps the id 0 for the idle task.
std::string track_of(std::size_t device, unsigned lane) {
    return fmt::format(R"("pid": {}, "tid": {})", device + 1, 1000 * (device + 1) + lane);
}

std::string naming_event(std::string_view what, const std::string& track, const std::string& name) {
    return fmt::format(R"({{"ph": "M", "name": "{}", {}, "args": {{"name": {}}}}})", what, track, json_text(name));
}

/// Both ends are rounded to nanoseconds, so that slices that meet never overlap.
std::string slice_event(std::string_view name, std::string_view category, const std::string& track, double start_s,
                        double end_s, const std::string& arguments) {
    const double start_ns = std::round(start_s * 1e9);
    return fmt::format(R"({{"ph": "X", "name": {}, "cat": "{}", {}, "ts": {:.3f}, "dur": {:.3f}, "args": {}}})",
                       json_text(name), category, track, start_ns / 1e3, (std::round(end_s * 1e9) - start_ns) / 1e3,
                       arguments);
}

std::string slice_arguments(const JobReport& job) {
    const Outcome& outcome = job.outcome;
    ObjectText params;
    for (const auto& [name, value] : job.params) params.add_escaping(name, json_value(value));
    ObjectText arguments;
    arguments.add("status", json_text(to_string(outcome.status)))
        .add("stolen", outcome.stolen ? "true" : "false")
        .add("batched", outcome.timing.batched ? "true" : "false")
        .add("params", params.text());
    if (const auto predicted = job.predicted_s()) arguments.add("predicted_s", json_real(*predicted));
    if (job.command) arguments.add("command", json_texts(job.command->spec.words));
    if (outcome.command)
        arguments.add("exit_code", std::to_string(outcome.command->exit_code))
            .add("route", json_text(route_name(outcome)));
    if (!outcome.error.empty()) arguments.add("error", json_text(outcome.error));
    return arguments.text();
}

}  // namespace

void write_trace_events(const RunReport& report, const TextSink& write) {
    write(R"({"displayTimeUnit": "ms", "otherData": {"version": 1}, "traceEvents": [)");
    const char* separator = "\n";
    const auto add = [&](const std::string& event) { write(std::exchange(separator, ",\n") + event); };
    for (std::size_t index = 0; index < report.devices.size(); ++index) {
        const DeviceInfo& device = report.devices[index];
        add(naming_event("process_name", track_of(index, 0), device.id + ": " + device.name));
        unsigned lanes = device.lanes;  // Jobs that decode or encode outnumber them.
        for (const JobReport& job : report.jobs) {
            if (job.outcome.device == index) lanes = std::max(lanes, job.outcome.lane + 1);
        }
        for (unsigned lane = 0; lane < lanes; ++lane) {
            add(naming_event("thread_name", track_of(index, lane), fmt::format("lane {}", lane)));
        }
    }
    const std::vector<JobSpan> spans = lay_out_jobs(report);
    for (std::size_t index = 0; index < spans.size(); ++index) {
        const JobReport& job = report.jobs[index];
        if (!job.has_times()) continue;
        const std::string track = track_of(*job.outcome.device, job.outcome.lane);
        double at_s = spans[index].start_s;
        const double end_s = at_s + spans[index].length_s;
        add(slice_event(job.name, "job", track, at_s, end_s, slice_arguments(job)));
        for (std::size_t phase = 0; phase < phase_names.size(); ++phase) {
            const double start_s = std::exchange(at_s, std::min(at_s + spans[index].phases_s[phase], end_s));
            if (at_s > start_s) add(slice_event(phase_names[phase], "phase", track, start_s, at_s, "{}"));
        }
    }
    write("]}\n");
}

}  // namespace pdlb::report
