#include "report/summary.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "report/kernel_figures.hpp"
#include "report/prediction_error.hpp"
#include "report/terminal_text.hpp"
#include "support/printable.hpp"
#include "support/text.hpp"

namespace pdlb::report {
namespace {

constexpr std::size_t max_listed_jobs = 20;
constexpr std::size_t max_shown_error_lines = 40;

std::string format_device_shares(const RunReport& report, const RunFigures& figures) {
    if (figures.makespan_s <= 0) return "";
    const bool has_energy = !report.energy_j.empty();
    std::vector<TableRow> rows{{"device", "jobs", "stolen", "busy", "load"}};
    if (has_energy) rows[0].emplace_back("energy");
    rows[0].emplace_back("name");
    for (std::size_t index = 0; index < report.devices.size(); ++index) {
        const RunFigures::Device& share = figures.devices[index];
        TableRow& row = rows.emplace_back(TableRow{report.devices[index].id, std::to_string(share.jobs),
                                                   std::to_string(share.stolen), format_seconds(share.busy_s),
                                                   fmt::format("{:.0f}%", 100 * share.busy_s / figures.makespan_s)});
        const std::optional<double> energy_j = report.energy_of(index);
        if (has_energy) row.push_back(energy_j ? fmt::format("{:.1f} J", *energy_j) : "unknown");
        row.push_back(report.devices[index].name);
    }
    return format_table(rows) + '\n';
}

std::string format_node_shares(const RunReport& report, const RunFigures& figures) {
    if (report.nodes.empty() || figures.makespan_s <= 0) return "";
    std::vector<TableRow> rows{{"node", "cores", "jobs", "moved here", "battery", "host"}};
    for (std::size_t index = 0; index < report.nodes.size(); ++index) {
        const NodeReport& node = report.nodes[index];
        const std::string battery = node.battery ? fmt::format("{:.0f}%", 100 * node.battery->charge) : "-";
        rows.push_back({std::to_string(index), std::to_string(node.cores), std::to_string(figures.nodes[index].jobs),
                        std::to_string(figures.nodes[index].moved), battery + (node.is_retired ? ", retired" : ""),
                        node.host});
    }
    return format_table(rows) + '\n';
}

std::string format_tuning(const RunReport& report) {
    TuningGain all;
    for (const KernelFigures& figures : kernel_figures(report)) {
        if (figures.changes.empty()) continue;
        all.tuned_s += figures.gain.tuned_s;
        all.as_written_s += figures.gain.as_written_s;
    }
    const std::optional<double> speedup = all.speedup();
    return speedup ? fmt::format("Tuned kernels ran {:.2f} times as fast as written, where measured.\n\n", *speedup)
                   : "";
}

std::string format_plan(const RunReport& report) {
    std::vector<TableRow> rows{{"job"}};
    for (const DeviceInfo& device : report.devices) rows[0].push_back("time on " + device.id);
    rows[0].insert(rows[0].end(), {"runs on", "start", "end"});
    // A line of --commands is its job's name.
    const auto shows_words = [](const JobReport& job) { return job.command && !job.command->is_line; };
    if (std::ranges::any_of(report.jobs, shows_words)) rows[0].emplace_back("command");
    for (const JobReport& job : report.jobs) {
        const Outcome& outcome = job.outcome;
        if (outcome.status != Status::planned || !outcome.device) continue;
        TableRow& row = rows.emplace_back(TableRow{job.name});
        row.resize(1 + job.first_predicted, "-");
        for (const auto& estimate : outcome.predicted) {
            row.push_back(estimate
                              ? fmt::format("{} ({})", format_seconds(estimate->total_s()), basis_name(estimate->basis))
                              : "-");
        }
        row.resize(1 + report.devices.size(), "-");
        row.insert(row.end(), {report.devices[*outcome.device].id, format_seconds(outcome.start_s),
                               format_seconds(outcome.end_s)});
        if (shows_words(job)) row.push_back(printable_line(format_words(job.command->spec.words)));
    }
    return rows.size() > 1 ? format_table(rows) + '\n' : "";
}

std::string format_prediction_errors(const RunReport& report) {
    if (!report.dry_run) return "";
    std::vector<TableRow> rows{{"basis", "half of the times are within", "nine in ten within"}};
    for (const auto& [basis, error] : prediction_errors(report)) {
        rows.push_back({std::string(basis_name(basis)), fmt::format("a factor of {:g}", error.median_factor),
                        fmt::format("a factor of {:g}", error.p90_factor)});
    }
    return rows.size() > 1 ? format_table(rows) + '\n' : "";
}

std::string format_listed(std::vector<TableRow> rows, std::size_t total) {
    if (total == 0) return "";
    if (total > rows.size() - 1)
        rows.push_back({fmt::format("and {} more: --report has them all", total - rows.size() + 1)});
    return format_table(rows) + '\n';
}

std::string format_reported_values(const RunReport& report) {
    std::vector<TableRow> rows{{"job", "buffer", "values"}};
    std::size_t total = 0;
    for (const JobReport& job : report.jobs) {
        for (const io::NamedArray& array : job.values) {
            if (++total <= max_listed_jobs) rows.push_back({job.name, array.name, format_first_values(array)});
        }
    }
    return format_listed(std::move(rows), total);
}

/// A command's line may be far wider than a terminal.
std::string shorten_name(const std::string& name) {
    constexpr std::size_t most_letters = 100;
    return letters_in(name) > most_letters ? cut_to(name, most_letters) + "..." : name;
}

/// Jobs that failed for one reason share a row, so that a thousand of them cannot hide another reason.
std::string format_failures(const RunReport& report) {
    struct Cause {
        const JobReport* first;
        std::string gist;
        std::size_t others = 0;
    };
    std::vector<Cause> causes;
    std::size_t unlisted = 0;
    for (const bool skipped : {false, true}) {
        for (const JobReport& job : report.jobs) {
            if (skipped ? job.outcome.status != Status::skipped : !job.went_wrong()) continue;
            std::string gist = gist_of(job.outcome.error);
            if (const auto cause = std::ranges::find(causes, gist, &Cause::gist); cause != causes.end()) {
                ++cause->others;
            } else if (causes.size() < max_listed_jobs) {
                causes.push_back({&job, std::move(gist)});
            } else {
                ++unlisted;
            }
        }
    }
    std::vector<TableRow> rows{{"job", "status", "why"}};
    for (const auto& [first, gist, others] : causes) {
        rows.push_back({shorten_name(first->name) + (others > 0 ? fmt::format(" and {} more", others) : ""),
                        std::string(to_string(first->outcome.status)), gist});
    }
    return format_listed(std::move(rows), causes.size() + unlisted);
}

/// How many commands took each route.
std::string format_routes(const RunReport& report) {
    std::array<std::size_t, route_names.size()> counts{};
    for (const JobReport& job : report.jobs) {
        if (job.outcome.command) ++counts.at(std::size_t(job.outcome.command->route));
    }
    std::vector<std::string> parts;
    for (std::size_t route = 0; route < counts.size(); ++route) {
        if (counts[route] > 0) parts.push_back(fmt::format("{} {}", counts[route], route_names[route]));
    }
    return parts.empty() ? "" : fmt::format("Commands by route: {}.\n\n", join(parts));
}

std::string format_totals(const RunReport& report, const RunFigures& figures, bool colored) {
    std::map<Status, std::size_t> counts;
    for (const JobReport& job : report.jobs) ++counts[job.outcome.status];
    if (report.folded.count > 0) counts[Status::done] += report.folded.count;
    std::vector<std::string> parts;
    parts.reserve(counts.size());
    for (const auto& [status, count] : counts) {
        const bool is_good = status == Status::done || status >= Status::resumed;
        parts.push_back(
            tinted(fmt::format("{} {}", count, to_string(status)), is_good ? Tint::good : Tint::bad, colored));
    }
    std::string text = fmt::format("{} job{}{}{}.", report.job_count(), report.job_count() == 1 ? "" : "s",
                                   parts.empty() ? "" : ": ", join(parts));
    if (figures.makespan_s <= 0) return text + '\n';
    text += fmt::format(" {} {} with policy {}", report.dry_run ? "Predicted makespan" : "Makespan",
                        format_seconds(figures.makespan_s), report.policy);
    if (!report.nodes.empty()) {
        text += report.dry_run ? ", before any sharing" : " and sharing " + report.sharing;
    }
    return text + (report.dry_run ? ".\n" : fmt::format("; {} in all.\n", format_seconds(report.process_s)));
}

}  // namespace

std::string format_summary(const RunReport& report, bool colored) {
    const RunFigures figures(report);
    return printable(format_plan(report) + format_prediction_errors(report) + format_reported_values(report) +
                     format_node_shares(report, figures) + format_device_shares(report, figures) +
                     format_routes(report) + format_tuning(report) + format_failures(report)) +
           format_totals(report, figures, colored);
}

std::string format_rerun(std::vector<std::string> command, std::string_view how) {
    if (std::ranges::count(command, "--resume") == 0) command.insert(std::ranges::find(command, "--"), "--resume");
    return printable(fmt::format("To run only the jobs that are not done{}{}:\n    {}\n", how.empty() ? "" : ", ", how,
                                 format_words(command)));
}

std::string format_failure(const JobReport& job) {
    std::string text =
        fmt::format("job '{}' {}: ", job.name, job.outcome.status == Status::timeout ? "timed out" : "failed");
    std::string_view rest = job.outcome.error;
    for (std::size_t lines = 0; !rest.empty() && lines < max_shown_error_lines; ++lines) {
        const std::string_view line = rest.substr(0, rest.find('\n'));
        text.append(lines > 0 ? "\n    " : "").append(line);
        rest.remove_prefix(std::min(line.size() + 1, rest.size()));
    }
    return printable(text + (rest.empty() ? "\n" : "\n    (--report has the rest)\n"));
}

std::string format_device_list(const std::vector<DeviceInfo>& devices) {
    std::vector<TableRow> rows{{"id", "units", "memory", "largest buffer", "double", "lanes", "name"}};
    for (const DeviceInfo& device : devices) {
        rows.push_back({device.id, std::to_string(device.compute_units), format_bytes(device.memory_bytes),
                        format_bytes(device.max_buffer_bytes), device.has_double ? "yes" : "no",
                        std::to_string(device.lanes),
                        fmt::format("{} ({}, {})", device.name, device.platform, device.driver)});
    }
    return printable(format_table(rows));
}

}  // namespace pdlb::report
