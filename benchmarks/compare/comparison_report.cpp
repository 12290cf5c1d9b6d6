#include "compare/comparison_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/svg.hpp"
#include "support/text.hpp"

namespace pdlb::bench {
namespace {

/// The time during which any of the device's lanes had a job.
double busy_seconds(const Lap& lap, const std::string& device) {
    std::vector<std::pair<double, double>> spans;
    for (const Lap::Job& job : lap.jobs) {
        if (job.device == device) spans.emplace_back(job.start_s, job.end_s);
    }
    std::ranges::sort(spans);
    double busy_s = 0;
    double reached_s = 0;
    for (const auto& [start_s, end_s] : spans) {
        busy_s += std::max(0.0, end_s - std::max(start_s, reached_s));
        reached_s = std::max(reached_s, end_s);
    }
    return busy_s;
}

double utilization_of(const Lap& lap, const std::vector<DeviceInfo>& devices) {
    double least_s = lap.makespan_s;
    for (const DeviceInfo& device : devices) least_s = std::min(least_s, busy_seconds(lap, device.id));
    return least_s / lap.makespan_s;
}

double throughput_of(const Lap& lap) {
    return double(lap.jobs.size()) / lap.makespan_s;
}

/// What a bar's full length stands for. One very slow contender must not squash the others.
double full_bar_seconds(const Comparison& comparison) {
    const auto makespan = [](const Standing& standing) { return standing.median.makespan_s; };
    const auto [fastest, slowest] = std::ranges::minmax_element(comparison.standings, {}, makespan);
    return std::min(makespan(*slowest), 20 * makespan(*fastest));
}

}  // namespace

std::string comparison_table(const Comparison& comparison) {
    constexpr double bar_columns = 40;
    const Lap& first = comparison.standings.front().median;
    std::string text = fmt::format("pool {}: {} jobs\n", comparison.pool, first.jobs.size());
    for (const DeviceInfo& device : comparison.devices) text += fmt::format("{}: {}\n", device.id, device.name);
    text += fmt::format("\n{:<12} {:>9} {:>4} {:>8} {:>9} {:>11}\n", "contender", "makespan", "runs", "relative",
                        "jobs/s", "utilization");
    std::string remarks;
    for (const Standing& standing : comparison.standings) {
        const Lap& lap = standing.median;
        const double length = lap.makespan_s / full_bar_seconds(comparison);
        text += fmt::format(
            "{:<12} {:>9} {:>4} {:>8.2f} {:>9.1f} {:>11.2f}  {}{}\n", standing.contender,
            format_seconds(lap.makespan_s), standing.makespans_s.size(), lap.makespan_s / first.makespan_s,
            throughput_of(lap), utilization_of(lap, comparison.devices),
            std::string(std::size_t(std::ceil(bar_columns * std::min(length, 1.0))), '#'), length > 1 ? ">" : "");
        if (!standing.remark.empty()) remarks += fmt::format("{}: {}\n", standing.contender, standing.remark);
    }
    if (comparison.floor) {
        remarks += fmt::format("floor for the GPU alone: {} on the link, {} in kernels\n",
                               format_seconds(comparison.floor->link_s), format_seconds(comparison.floor->kernels_s));
    }
    return remarks.empty() ? text : text + "\n" + remarks;
}

std::string comparison_json(const Comparison& comparison) {
    using Json = nlohmann::ordered_json;
    Json report{{"version", 1}, {"pool", comparison.pool}};
    for (const DeviceInfo& device : comparison.devices)
        report["devices"].push_back({{"id", device.id}, {"name", device.name}});
    if (comparison.floor)
        report["floor"] = {{"link_s", comparison.floor->link_s}, {"kernels_s", comparison.floor->kernels_s}};
    for (const Standing& standing : comparison.standings) {
        const Lap& lap = standing.median;
        Json& entry =
            report["contenders"][standing.contender] = {{"median_s", lap.makespan_s},
                                                        {"runs_s", standing.makespans_s},
                                                        {"throughput_jobs_per_s", throughput_of(lap)},
                                                        {"utilization", utilization_of(lap, comparison.devices)},
                                                        {"remark", standing.remark}};
        for (const Lap::Job& job : lap.jobs) {
            entry["jobs"].push_back({{"name", job.name},
                                     {"device", job.device},
                                     {"start_s", job.start_s},
                                     {"end_s", job.end_s},
                                     {"predicted_s", job.predicted_s}});
        }
    }
    return report.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string comparison_svg(const Comparison& comparison) {
    constexpr int row = 26;
    constexpr int left = 110;
    constexpr double bar_width = 480;
    const std::string title =
        fmt::format("Makespan of {} jobs; shorter is better", comparison.standings.front().median.jobs.size());
    std::string body = svg_text(left, 20, "start", title);
    int y = row + 8;
    for (const Standing& standing : comparison.standings) {
        const double length = standing.median.makespan_s / full_bar_seconds(comparison);
        const double width = bar_width * std::min(length, 1.0);
        body += svg_text(left - 8, y + 14, "end", standing.contender);
        body += fmt::format(R"(<rect x="{}" y="{}" width="{:.1f}" height="18" fill="{}"/>)", left, y, width,
                            standing.contender == "auto" ? "#1f6fb2" : "#a9b4bf");
        body += svg_text(left + width + 6, y + 14, "start",
                         (length > 1 ? "… " : "") + format_seconds(standing.median.makespan_s));
        y += row;
    }
    return svg_picture(700, y + row, title, R"(<g font-size="14">)" + body + "</g>");
}

}  // namespace pdlb::bench
