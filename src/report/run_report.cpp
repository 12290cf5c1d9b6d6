#include "report/run_report.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>
#include <cstring>

namespace pdlb::report {
namespace {

void append_values(const io::NamedArray& array, std::span<const std::size_t> shape, std::size_t& position,
                   std::string& text) {
    if (shape.empty()) {
        const std::byte* scalar = &array.bytes[array.layout.offset_of(position++)];
        const char* quote = std::isfinite(decode_scalar(array.layout.type.scalar, scalar)) ? "" : "\"";
        text.append(quote).append(io::format_scalar(array.layout.type.scalar, scalar)).append(quote);
        return;
    }
    text += '[';
    for (std::size_t index = 0; index < shape[0]; ++index) {
        if (index > 0) text += ", ";
        append_values(array, shape.subspan(1), position, text);
    }
    text += ']';
}

}  // namespace

std::optional<double> JobReport::predicted_s() const {
    const std::size_t position = outcome.device ? *outcome.device - first_predicted : SIZE_MAX;
    const bool known = position < outcome.predicted.size() && outcome.predicted[position];
    return known ? std::optional(outcome.predicted[position]->total_s()) : std::nullopt;
}

void RunReport::fold(std::size_t first, std::size_t end) {
    folded.devices.resize(devices.size());
    const auto take = [&](const JobReport& job) {
        const Outcome& outcome = job.outcome;
        const auto has_gain = [](const KernelTime& kernel) { return kernel.speedup > 0; };
        if (outcome.status != Status::done || !outcome.device || !outcome.parts.empty() || outcome.command ||
            !job.values.empty() || std::ranges::any_of(outcome.timing.kernels, has_gain))
            return false;
        FoldedJobs::Device& device = folded.devices.at(*outcome.device);
        ++device.jobs;
        device.stolen += outcome.stolen ? 1 : 0;
        const std::pair interval(outcome.start_s, outcome.end_s);  // A batch's jobs share one.
        if (device.intervals.empty() || device.intervals.back() != interval) device.intervals.push_back(interval);
        return true;
    };
    const auto from = jobs.begin() + std::ptrdiff_t(first - folded.count);
    const auto to = jobs.begin() + std::ptrdiff_t(end - folded.count);
    const auto kept_end = std::remove_if(from, to, take);
    folded.count += std::size_t(to - kept_end);
    jobs.erase(kept_end, to);
}

std::vector<PartRun> runs_of(const Outcome& outcome) {
    if (!outcome.parts.empty() || !outcome.device) return outcome.parts;
    return {{.device = *outcome.device, .lane = outcome.lane, .start_s = outcome.start_s, .end_s = outcome.end_s}};
}

double union_length(std::vector<std::pair<double, double>> intervals) {
    std::ranges::sort(intervals);
    double length = 0;
    double covered = -HUGE_VAL;
    for (const auto& [start, end] : intervals) {
        length += std::max(0.0, end - std::max(start, covered));
        covered = std::max(covered, end);
    }
    return length;
}

RunFigures::RunFigures(const RunReport& report) : devices(report.devices.size()), nodes(report.nodes.size()) {
    std::vector<std::vector<std::pair<double, double>>> intervals(devices.size());
    std::size_t finished = report.folded.count;
    for (std::size_t device = 0; device < report.folded.devices.size(); ++device) {
        const FoldedJobs::Device& folded = report.folded.devices[device];
        devices[device] = {.jobs = folded.jobs, .stolen = folded.stolen};
        intervals[device] = folded.intervals;
        for (const auto& [start_s, end_s] : folded.intervals) makespan_s = std::max(makespan_s, end_s);
    }
    for (const JobReport& job : report.jobs) {
        if (!job.has_times()) continue;
        const Outcome& outcome = job.outcome;
        for (const PartRun& part : runs_of(outcome)) intervals[part.device].emplace_back(part.start_s, part.end_s);
        ++devices[*outcome.device].jobs;
        devices[*outcome.device].stolen += outcome.stolen ? 1 : 0;
        if (job.node) ++nodes[*job.node].jobs;
        if (job.node && job.moves > 0) ++nodes[*job.node].moved;
        finished += outcome.status == Status::done || outcome.status == Status::planned ? 1 : 0;
        makespan_s = std::max(makespan_s, outcome.end_s);
    }
    if (makespan_s <= 0) return;
    for (std::size_t device = 0; device < devices.size(); ++device)
        devices[device].busy_s = union_length(std::move(intervals[device]));
    throughput_jobs_per_s = double(finished) / makespan_s;
    utilization = std::ranges::min(devices, {}, &Device::busy_s).busy_s / makespan_s;
}

std::string_view route_name(const Outcome& outcome) {
    return outcome.command ? route_names.at(std::size_t(outcome.command->route)) : "";
}

std::string format_words(const std::vector<std::string>& words) {
    const auto is_plain = [](unsigned char letter) {
        return std::isalnum(letter) != 0 || std::strchr("%+,-./:=@_", letter);
    };
    std::string text;
    for (const std::string& word : words) {
        const char* quote = !word.empty() && std::ranges::all_of(word, is_plain) ? "" : "'";
        text.append(text.empty() ? "" : " ").append(quote);
        for (const char letter : word) text += letter == '\'' ? R"('\'')" : std::string_view(&letter, 1);
        text += quote;
    }
    return text;
}

std::string_view basis_name(Estimate::Basis basis) {
    constexpr std::array<std::string_view, 4> names{"coarse", "model", "calibrated", "history"};
    return names.at(std::size_t(basis));
}

std::string format_values(const io::NamedArray& array) {
    std::string text;
    std::size_t position = 0;
    append_values(array, array.layout.scalar_shape(), position, text);
    return text;
}

std::string format_first_values(const io::NamedArray& array) {
    constexpr std::size_t most_bytes = 100;
    const std::string values = format_values(array);
    return values.size() > most_bytes ? values.substr(0, values.rfind(' ', most_bytes)) + " ..." : values;
}

std::string gist_of(const std::string& error) {
    const std::size_t first_end = error.find('\n');
    const std::size_t found = error.find("error", first_end);
    if (found == std::string::npos) {
        const bool quotes_stderr = first_end != std::string::npos && error.substr(0, first_end).ends_with("ends:");
        return error.substr(0, first_end) + (quotes_stderr ? " " + error.substr(error.rfind('\n') + 1) : "");
    }
    const std::size_t start = error.find_first_not_of(' ', error.rfind('\n', found) + 1);
    return error.substr(0, first_end) + " " + error.substr(start, error.find('\n', start) - start);
}

}  // namespace pdlb::report
