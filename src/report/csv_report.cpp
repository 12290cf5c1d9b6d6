#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "io/formats/csv.hpp"
#include "report/report_formats.hpp"

namespace pdlb::report {
namespace {

/// A larger buffer stands in one cell, since a spreadsheet has only so many columns.
constexpr std::size_t max_spread_values = 1024;

using NamedCells = std::vector<std::pair<std::string, std::string>>;

NamedCells parameter_cells(const JobReport& job) {
    NamedCells cells;
    for (const auto& [name, value] : job.params) cells.emplace_back(name, io::format_value(value));
    return cells;
}

NamedCells value_cells(const JobReport& job) {
    NamedCells cells;
    for (const io::NamedArray& array : job.values) {
        const io::ArrayLayout& layout = array.layout;
        const std::size_t count = layout.size() * layout.type.width;
        if (count > max_spread_values) {
            cells.emplace_back(array.name, format_values(array));
            continue;
        }
        for (std::size_t position = 0; position < count; ++position) {
            cells.emplace_back(count == 1 ? array.name : fmt::format("{}[{}]", array.name, position),
                               io::format_scalar(layout.type.scalar, &array.bytes[layout.offset_of(position)]));
        }
    }
    return cells;
}

/// The columns that jobs bring with them, in order of first appearance.
class ColumnGroup {
public:
    ColumnGroup(const RunReport& report, NamedCells (*cells_of)(const JobReport&)) : cells_of_(cells_of) {
        for (const JobReport& job : report.jobs) {
            for (const auto& [name, text] : cells_of_(job)) {
                if (positions_.try_emplace(name, names_.size()).second) names_.push_back(name);
            }
        }
    }

    /// A name that another column has gets `prefix`.
    void add_headings(const std::string& prefix, const io::Cells& last_columns, io::Cells& header) const {
        const io::Cells earlier = header;
        for (const std::string& name : names_) {
            const bool taken = std::ranges::count(earlier, name) + std::ranges::count(last_columns, name) > 0;
            header.push_back(taken ? prefix + name : name);
        }
    }

    void add_cells(const JobReport& job, io::Cells& row) const {
        const std::size_t first = row.size();
        row.resize(first + names_.size());
        for (auto& [name, text] : cells_of_(job)) row[first + positions_.at(name)] = std::move(text);
    }

private:
    NamedCells (*cells_of_)(const JobReport&);
    io::Cells names_;
    std::map<std::string, std::size_t> positions_;
};

}  // namespace

void write_csv_report(const RunReport& report, const TextSink& write) {
    const ColumnGroup parameters(report, parameter_cells);
    const ColumnGroup values(report, value_cells);
    io::Cells last_columns{"device", "start_s", "end_s", "error", "report_version"};
    const bool has_commands = std::ranges::any_of(report.jobs, [](const JobReport& job) { return bool(job.command); });
    if (has_commands) last_columns.insert(last_columns.begin(), {"command", "exit_code", "route"});
    if (!report.nodes.empty()) last_columns.insert(last_columns.begin(), "node");
    io::Cells row{"job", "status"};
    parameters.add_headings("params.", last_columns, row);
    values.add_headings("values.", last_columns, row);
    row.insert(row.end(), last_columns.begin(), last_columns.end());
    write(io::format_csv_row(row));

    for (const JobReport& job : report.jobs) {
        const Outcome& outcome = job.outcome;
        const auto time = [&](double seconds) { return job.has_times() ? fmt::format("{:.6f}", seconds) : ""; };
        row = {job.name, std::string(to_string(outcome.status))};
        parameters.add_cells(job, row);
        values.add_cells(job, row);
        if (!report.nodes.empty()) row.push_back(job.node ? std::to_string(*job.node) : "");
        if (has_commands) {
            row.insert(row.end(), {job.command ? format_words(job.command->spec.words) : "",
                                   outcome.command ? std::to_string(outcome.command->exit_code) : "",
                                   std::string(route_name(outcome))});
        }
        row.insert(row.end(), {outcome.device ? report.devices[*outcome.device].id : "", time(outcome.start_s),
                               time(outcome.end_s), gist_of(outcome.error), "1"});
        write(io::format_csv_row(row));
    }
}

}  // namespace pdlb::report
