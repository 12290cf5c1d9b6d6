#include <fmt/core.h>

#include "report/json_text.hpp"
#include "report/prediction_error.hpp"
#include "report/report_formats.hpp"
#include "support/text.hpp"

namespace pdlb::report {
namespace {

std::string json_kernels(const std::vector<KernelTime>& times, bool are_timed) {
    ObjectText kernels;
    for (const KernelTime& kernel : times) {
        ObjectText keys;
        keys.add("launches", std::to_string(kernel.launches));
        if (are_timed) keys.add("seconds", json_real(kernel.seconds));
        keys.add("changes", json_texts(kernel.changes))
            .add("speedup", kernel.speedup > 0 ? json_real(kernel.speedup) : "null")
            .add("guarded", kernel.is_guarded ? "true" : "false");
        kernels.add_escaping(kernel.kernel, keys.text());
    }
    return kernels.text();
}

std::string json_timing(const Timing& timing) {
    return ObjectText()
        .add("upload_s", json_real(timing.upload_s))
        .add("steps_s", json_real(timing.steps_s))
        .add("download_s", json_real(timing.download_s))
        .add("deliver_s", json_real(timing.deliver_s))
        .add("coding_s", json_real(timing.coding_s))
        .add("kernels", json_kernels(timing.kernels, true))
        .add("untimed_kernels", json_kernels(timing.untimed_kernels, false))
        .add("first_launch", timing.first_launch ? "true" : "false")
        .add("contended", timing.contended ? "true" : "false")
        .add("batched", timing.batched ? "true" : "false")
        .text();
}

ObjectText json_job(const JobReport& job, const RunReport& report) {
    const std::vector<DeviceInfo>& devices = report.devices;
    const Outcome& outcome = job.outcome;
    ObjectText params;
    for (const auto& [name, value] : job.params) params.add_escaping(name, json_value(value));
    ObjectText values;
    for (const io::NamedArray& array : job.values) values.add_escaping(array.name, format_values(array));
    ObjectText predicted;
    ObjectText basis;
    for (std::size_t device = 0; device < outcome.predicted.size(); ++device) {
        if (!outcome.predicted[device]) continue;
        const std::string& id = devices[job.first_predicted + device].id;
        predicted.add(id, json_real(outcome.predicted[device]->total_s()));
        basis.add(id, fmt::format("\"{}\"", basis_name(outcome.predicted[device]->basis)));
    }
    std::vector<std::string> parts;
    parts.reserve(outcome.parts.size());
    for (const PartRun& part : outcome.parts) {
        parts.push_back(ObjectText()
                            .add("first", std::to_string(part.first))
                            .add("count", std::to_string(part.count))
                            .add("device", json_text(devices[part.device].id))
                            .add("lane", std::to_string(part.lane))
                            .add("start_s", json_real(part.start_s))
                            .add("end_s", json_real(part.end_s))
                            .text());
    }
    const bool timed = job.has_times();
    ObjectText object;
    object.add("name", json_text(job.name)).add("params", params.text());
    object.add("status", fmt::format("\"{}\"", to_string(outcome.status)));
    if (!report.nodes.empty()) {
        object.add("node", job.node ? std::to_string(*job.node) : "null").add("moves", std::to_string(job.moves));
    }
    if (job.command) {
        object.add("command", json_texts(job.command->spec.words))
            .add("exit_code", outcome.command ? std::to_string(outcome.command->exit_code) : "null")
            .add("route", outcome.command ? json_text(route_name(outcome)) : "null");
    }
    return object.add("device", outcome.device ? '"' + devices[*outcome.device].id + '"' : "null")
        .add("lane", timed ? std::to_string(outcome.lane) : "null")
        .add("stolen", outcome.stolen ? "true" : "false")
        .add("attempts", std::to_string(job.attempts))
        .add("start_s", timed ? json_real(outcome.start_s) : "null")
        .add("end_s", timed ? json_real(outcome.end_s) : "null")
        .add("timing", outcome.status == Status::done ? json_timing(outcome.timing) : "null")
        .add("parts", "[" + join(parts) + "]")
        .add("predicted_s", predicted.text())
        .add("predicted_basis", basis.text())
        .add("values", values.text())
        .add("error", outcome.error.empty() ? "null" : json_text(outcome.error));
}

ObjectText json_device(const DeviceInfo& device, const RunFigures::Device& figures, std::optional<double> energy_j) {
    return ObjectText()
        .add("id", json_text(device.id))
        .add("name", json_text(device.name))
        .add("kind", device.kind == DeviceKind::cpu ? "\"cpu\"" : "\"gpu\"")
        .add("platform", json_text(device.platform))
        .add("driver", json_text(device.driver))
        .add("lanes", std::to_string(device.lanes))
        .add("busy_s", json_real(figures.busy_s))
        .add("jobs", std::to_string(figures.jobs))
        .add("energy_j", energy_j ? json_real(*energy_j) : "\"unknown\"");
}

std::string json_prediction_errors(const RunReport& report) {
    ObjectText bases;
    for (const auto& [basis, error] : prediction_errors(report)) {
        bases.add(basis_name(basis), ObjectText()
                                         .add("median_factor", json_real(error.median_factor))
                                         .add("p90_factor", json_real(error.p90_factor))
                                         .text());
    }
    return bases.text();
}

std::string json_battery(const NodeReport::Battery& battery) {
    return ObjectText()
        .add("first_charge", json_real(battery.first_charge))
        .add("charge", json_real(battery.charge))
        .add("uptime_s", json_real(battery.uptime_s))
        .text();
}

/// The keys that only a cluster's report has.
std::string json_cluster(const RunReport& report, const RunFigures& figures) {
    std::vector<std::string> nodes;
    for (const NodeReport& node : report.nodes) {
        const RunFigures::Node& share = figures.nodes[nodes.size()];
        nodes.push_back("\n  " + ObjectText()
                                     .add("node", std::to_string(nodes.size()))
                                     .add("host", json_text(node.host))
                                     .add("cores", std::to_string(node.cores))
                                     .add("speed", json_real(node.speed))
                                     .add("jobs", std::to_string(share.jobs))
                                     .add("moved", std::to_string(share.moved))
                                     .add("messages", std::to_string(node.messages))
                                     .add("retired", node.is_retired ? "true" : "false")
                                     .add("battery", node.battery ? json_battery(*node.battery) : "null")
                                     .text());
    }
    return nodes.empty()
               ? ""
               : fmt::format(", \"sharing\": {},\n \"nodes\": [{}]", json_text(report.sharing), join(nodes, ","));
}

}  // namespace

void write_json_report(const RunReport& report, const TextSink& write) {
    const RunFigures figures(report);
    std::vector<std::string> devices;
    for (std::size_t device = 0, node = 0; device < report.devices.size(); ++device) {
        ObjectText object = json_device(report.devices[device], figures.devices[device], report.energy_of(device));
        if (node + 1 < report.nodes.size() && report.nodes[node + 1].first_device == device) ++node;
        if (!report.nodes.empty()) object.add("node", std::to_string(node));
        devices.push_back("\n  " + object.text());
    }
    const std::string top = ObjectText()
                                .add("version", "1")
                                .add("policy", json_text(report.policy))
                                .add("dry_run", report.dry_run ? "true" : "false")
                                .add("makespan_s", json_real(figures.makespan_s))
                                .add("process_s", json_real(report.process_s))
                                .add("throughput_jobs_per_s", json_real(figures.throughput_jobs_per_s))
                                .add("utilization", json_real(figures.utilization))
                                .add("restarts", std::to_string(report.restarts))
                                .add("prediction_errors", json_prediction_errors(report))
                                .open_text();
    write(top + json_cluster(report, figures) + ",\n \"devices\": [" + join(devices, ",") + "],\n \"jobs\": [");
    for (const JobReport& job : report.jobs) {
        write((&job == report.jobs.data() ? "\n  " : ",\n  ") + json_job(job, report).text());
    }
    write("]}\n");
}

std::string format_json_line(const RunReport& report, const JobReport& job, std::size_t line) {
    return json_job(job, report).add("line", std::to_string(line)).add("version", "1").text() + '\n';
}

}  // namespace pdlb::report
