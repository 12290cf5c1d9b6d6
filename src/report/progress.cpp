#include "report/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "report/terminal_text.hpp"

namespace pdlb::report {
namespace {

constexpr std::size_t room_for_names = 200;

std::string format_clock(double seconds) {
    const auto whole = std::size_t(std::min(seconds, 1e9));
    if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
    return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

std::string format_bar(double part, std::size_t width, Tint tint, bool colored) {
    const auto filled = std::size_t(std::clamp(part, 0.0, 1.0) * double(width) + 0.25);
    return '[' + tinted(std::string(filled, '#'), tint, colored) +
           tinted(std::string(width - filled, '.'), Tint::faint, colored) + ']';
}

/// As many names as fit, and how many do not.
std::string format_running(const std::vector<std::string>& jobs, std::size_t room) {
    std::string text;
    for (std::size_t shown = 0; shown < jobs.size(); ++shown) {
        const std::size_t after = jobs.size() - shown - 1;
        const std::size_t reserved = after > 0 ? fmt::format(" +{}", after).size() : 0;
        const std::string name = printable_line(jobs[shown]);
        if (shown > 0 && letters_in(text) + 2 + letters_in(name) + reserved > room)
            return fmt::format("{} +{}", text, after + 1);
        text += shown > 0 ? ", " + name : cut_to(name, room - std::min(room, reserved));
    }
    return text;
}

std::string format_counts(const Progress& progress) {
    std::string text = fmt::format("{} of {} jobs done", progress.done, progress.total);
    if (progress.failed > 0) text += fmt::format(", {} failed", progress.failed);
    if (progress.skipped > 0) text += fmt::format(", {} skipped", progress.skipped);
    text += fmt::format("; {} so far", format_clock(progress.elapsed_s));
    return progress.left_s ? fmt::format("{}, about {} left", text, format_clock(std::ceil(*progress.left_s))) : text;
}

}  // namespace

std::string name_with_time(const std::string& name, double seconds) {
    return fmt::format("{} ({})", name, format_clock(seconds));
}

std::string format_progress(const Progress& progress) {
    if (progress.long_jobs.empty()) return format_counts(progress);
    return format_counts(progress) + "; still running: " + format_running(progress.long_jobs, room_for_names);
}

std::string format_loads(const Progress& progress) {
    std::string text;
    for (const auto& [id, load, jobs] : progress.devices) {
        text += fmt::format("  {} {:3.0f}%", id, 100 * load);
        if (!jobs.empty()) text += ' ' + format_running(jobs, room_for_names);
    }
    return text;
}

std::vector<std::string> format_progress_panel(const Progress& progress, std::size_t columns, bool colored) {
    std::size_t id_width = 5;
    for (const Progress::Device& device : progress.devices) id_width = std::max(id_width, letters_in(device.id));
    const std::size_t bar_width = columns >= 100 ? 24 : columns >= 80 ? 10 : 0;
    const std::size_t room = columns - std::min(columns, bar_width > 0 ? id_width + bar_width + 4 : id_width + 1);
    const auto line = [&](const std::string& id, double part, Tint tint, const std::string& words) {
        const std::string label = cut_to(fmt::format("{:{}} ", id, id_width), columns);
        return label + (bar_width > 0 ? format_bar(part, bar_width, tint, colored) + ' ' : "") + cut_to(words, room);
    };
    const auto ended = double(progress.done + progress.failed + progress.skipped);
    std::vector<std::string> lines{line("all", ended / std::max(1.0, double(progress.total)),
                                        progress.failed > 0 ? Tint::bad : Tint::good, format_counts(progress))};
    for (const Progress::Device& device : progress.devices) {
        const std::string load = fmt::format("{:3.0f}%  ", 100 * device.load);
        lines.push_back(line(device.id, device.load, Tint::busy,
                             load + format_running(device.jobs, room - std::min(room, load.size()))));
    }
    return lines;
}

}  // namespace pdlb::report
