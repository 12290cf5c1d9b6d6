#include "frontend/sim/trace.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "io/formats/csv.hpp"
#include "io/formats/table_numbers.hpp"
#include "pdlb/error.hpp"
#include "support/files.hpp"

namespace pdlb::sim {
namespace {

constexpr std::uint64_t max_trace_bytes = std::uint64_t{256} << 20U;

DeviceInfo invented_device(std::string id, unsigned lanes) {
    const DeviceKind kind = id.starts_with("cpu") ? DeviceKind::cpu : DeviceKind::gpu;
    return {.id = std::move(id), .kind = kind, .lanes = lanes, .memory_bytes = SIZE_MAX};
}

/// A measured time holds what the job's neighbours cost it already, so the job takes only its lane's share.
Estimate whole_time(double seconds, const DeviceInfo& device) {
    return {.kernel_s = seconds, .share = 1.0 / device.lanes, .basis = Estimate::Basis::history};
}

Trace trace_of_table(const io::CsvTable& table, const std::string& name) {
    const auto find_column = [&](const char* heading) {
        std::optional<std::size_t> found;
        for (std::size_t column = 0; column < table.header.cells.size(); ++column) {
            if (io::is_one_of(table.header.cells[column], {heading}) && std::exchange(found, column))
                io::fail_at_line(name, table.header.line, fmt::format("two columns are named {}: rename one", heading));
        }
        return found;
    };
    const std::array times{find_column("cpu_s"), find_column("gpu_s")};
    const auto sizes = find_column("bytes_in");
    if (!times[0] || !times[1])
        io::fail_at_line(name, table.header.line, "the header needs the columns cpu_s and gpu_s");

    Trace trace{{{invented_device("cpu0", 1), invented_device("gpu0", 1)}}};
    io::TableNumbers numbers(name);
    for (const io::CsvRow& row : table.rows) {
        const std::size_t line = row.line;
        schedule::Task& task = trace.tasks.emplace_back();
        task.estimates.resize(times.size());
        for (std::size_t device = 0; device < times.size(); ++device) {
            const std::string& text = row.cells[*times.at(device)];
            if (text.empty()) continue;
            const auto seconds = double(numbers.read(line, text));
            if (!std::isfinite(seconds) || seconds < 0) {
                io::fail_at_line(name, line,
                                 fmt::format("'{}' is no time: give seconds, or leave the cell empty if the job cannot "
                                             "run on that device",
                                             text));
            }
            task.estimates[device] = whole_time(seconds, trace.machine.devices[device]);
        }
        if (!task.runs_somewhere()) io::fail_at_line(name, line, "give a time for the CPU or the GPU");
        if (sizes && !row.cells[*sizes].empty())
            task.memory = std::size_t(std::fmin(std::fmax(numbers.read(line, row.cells[*sizes]), 0), 0x1p50L));
    }
    numbers.finish();
    return trace;
}

/// The jobs of a batch all start and end with it, so for them only the sum of the phases is their own.
double seconds_run(const nlohmann::json& job) {
    const nlohmann::json timing = job.value("timing", nlohmann::json());
    if (timing.is_null()) return job.at("end_s").get<double>() - job.at("start_s").get<double>();
    double seconds = 0;
    for (const char* phase : {"upload_s", "steps_s", "download_s", "deliver_s"})
        seconds += timing.at(phase).get<double>();
    return seconds;
}

/// A job takes its measured time on the device that ran it, and its predicted time on the others.
Trace trace_of_report(const nlohmann::json& report) {
    if (report.at("version") != 1) throw InputError("the report is from a later release: use that release's pdlb-sim");
    Trace trace;
    for (const auto& device : report.at("devices")) {
        unsigned lanes = device.value("lanes", 1U);  // Jobs that decode or encode outnumber them.
        for (const auto& job : report.at("jobs")) {
            if (!job.contains("lane") || job["lane"].is_null() || job.at("device") != device.at("id")) continue;
            lanes = std::max(lanes, job["lane"].get<unsigned>() + 1);
        }
        trace.machine.devices.push_back(invented_device(device.at("id"), std::clamp(lanes, 1U, 1024U)));
    }
    for (const auto& job : report.at("jobs")) {
        if (job.at("status") != "done" && job.at("status") != "planned") continue;
        schedule::Task task;
        for (const DeviceInfo& device : trace.machine.devices) {
            auto& estimate = task.estimates.emplace_back();
            if (job.at("device") == device.id) {
                estimate = whole_time(std::max(0.0, seconds_run(job)), device);
            } else if (job.at("predicted_s").contains(device.id)) {
                estimate = whole_time(std::max(0.0, job["predicted_s"][device.id].get<double>()), device);
            }
        }
        if (task.runs_somewhere()) trace.tasks.push_back(std::move(task));
    }
    return trace;
}

Trace parse_trace(const std::string& text, const std::string& name) {
    const std::size_t first = text.find_first_not_of(" \t\r\n");
    if (first != std::string::npos && text[first] == '{') return trace_of_report(nlohmann::json::parse(text));
    return trace_of_table(io::parse_csv_table(text, name), name);
}

}  // namespace

Trace read_trace(const std::filesystem::path& path) {
    try {
        Trace trace = parse_trace(read_text_file(path, max_trace_bytes), path.string());
        if (trace.tasks.empty()) throw InputError(path.string() + " has no job with a time");
        return trace;
    } catch (const nlohmann::json::exception& error) {
        throw InputError(fmt::format("{} is not a report of pdlb-run: {}", path.string(), error.what()));
    } catch (const Error& error) {
        throw InputError(error.what());
    }
}

Trace with_gpus(const Trace& trace, const std::vector<double>& speeds) {
    const std::vector<DeviceInfo>& devices = trace.machine.devices;
    const auto first_gpu =
        std::size_t(std::ranges::find(devices, DeviceKind::gpu, &DeviceInfo::kind) - devices.begin());
    if (first_gpu == devices.size()) throw InputError("the trace has no GPU to make copies of");

    Trace invented = trace;
    invented.machine.devices.resize(first_gpu);
    for (std::size_t gpu = 0; gpu < speeds.size(); ++gpu) {
        invented.machine.devices.push_back(invented_device(fmt::format("gpu{}", gpu), devices[first_gpu].lanes));
    }
    for (schedule::Task& task : invented.tasks) {
        const std::optional<Estimate> original = task.estimates[first_gpu];
        task.estimates.resize(first_gpu);
        for (const double speed : speeds) {
            auto& estimate = task.estimates.emplace_back(original);
            if (estimate) estimate->kernel_s /= speed;
        }
        if (!task.runs_somewhere())
            throw InputError("a job of the trace runs on none of the invented machine's devices");
    }
    return invented;
}

}  // namespace pdlb::sim
