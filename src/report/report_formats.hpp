#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "report/run_report.hpp"

// A run's report files. docs/running.md describes each.

namespace pdlb::report {

/// Takes a file's text, piece by piece.
using TextSink = std::function<void(std::string_view)>;
using ReportFormat = void (*)(const RunReport&, const TextSink&);

struct ReportRequest {
    std::filesystem::path path;
    ReportFormat format;
};

void write_json_report(const RunReport& report, const TextSink& write);
void write_csv_report(const RunReport& report, const TextSink& write);
void write_html_report(const RunReport& report, const TextSink& write);
/// The trace-event JSON that Perfetto opens.
void write_trace_events(const RunReport& report, const TextSink& write);

/// One job as the JSON report has it, and with the number of the input's line that it came from. Ends with a newline.
std::string format_json_line(const RunReport& report, const JobReport& job, std::size_t line);

}  // namespace pdlb::report
