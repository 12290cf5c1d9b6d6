#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>

#include "report/json_text.hpp"
#include "report/kernel_figures.hpp"
#include "report/report_formats.hpp"
#include "report/timeline.hpp"
#include "support/embedded_file.hpp"
#include "support/text.hpp"

namespace pdlb::report {

std::span<const EmbeddedFile> page_files();

namespace {

constexpr std::size_t max_page_error_bytes = 8192;
constexpr std::size_t max_page_kernels = 50;

std::string_view page_file(std::string_view name) {
    const auto files = page_files();
    return std::ranges::find(files, name, &EmbeddedFile::name)->contents;
}

/// JSON with no '<' can neither end the element that holds it nor open a comment in it.
std::string without_tags(std::string_view json) {
    std::string safe;
    for (const char letter : json) safe.append(letter == '<' ? "\\u003c" : std::string_view(&letter, 1));
    return safe;
}

/// A list, to keep the page small. `readJob` in page/data.js names its items.
std::string page_job(const JobReport& job, const JobSpan& span) {
    const Outcome& outcome = job.outcome;
    std::vector<std::string> params;
    params.reserve(job.params.size());
    for (const auto& [name, value] : job.params) params.push_back(name + "=" + io::format_value(value));
    std::vector<std::string> values;
    values.reserve(job.values.size());
    for (const io::NamedArray& array : job.values) values.push_back(array.name + "=" + format_first_values(array));
    const bool is_cut = outcome.error.size() > max_page_error_bytes;
    const std::string of_command =
        job.command
            ? fmt::format(",{},{},{}", json_text(job.command->is_line ? "" : format_words(job.command->spec.words)),
                          json_text(outcome.command ? std::to_string(outcome.command->exit_code) : ""),
                          json_text(route_name(outcome)))
            : "";
    return fmt::format(
        R"([{},"{}",{},{},{:d},{:d},{:.9f},{:.6g},[{:.4g}],{:.4g},{:.4g},{},{},{}{}])", json_text(job.name),
        to_string(outcome.status), outcome.device ? std::to_string(*outcome.device) : "null",
        job.has_times() ? std::to_string(outcome.lane) : "null", outcome.stolen, outcome.timing.batched, span.start_s,
        span.length_s, fmt::join(span.phases_s, ","),
        job.command && job.outcome.status != Status::planned ? span.length_s : outcome.timing.total_s(),
        job.predicted_s().value_or(0), json_text(join(params)), json_text(join(values)),
        json_text(outcome.error.substr(0, max_page_error_bytes) + (is_cut ? "\n(--report has the rest)" : "")),
        of_command);
}

std::string page_kernel(const KernelFigures& figures) {
    return ObjectText()
        .add("name", json_text(figures.kernel))
        .add("device", std::to_string(figures.device))
        .add("changes", json_texts(figures.changes))
        .add("jobs", std::to_string(figures.jobs))
        .add("guarded", std::to_string(figures.guarded_jobs))
        .add("seconds", json_real(figures.seconds))
        .add("speedup", json_real(figures.gain.speedup().value_or(HUGE_VAL)))
        .text();
}

std::string page_run(const RunReport& report) {
    const RunFigures figures(report);
    std::vector<std::string> devices;
    for (std::size_t index = 0; index < report.devices.size(); ++index) {
        const DeviceInfo& device = report.devices[index];
        devices.push_back(ObjectText()
                              .add("id", json_text(device.id))
                              .add("name", json_text(device.name))
                              .add("busy", json_real(figures.devices[index].busy_s))
                              .add("energy", json_real(report.energy_of(index).value_or(HUGE_VAL)))
                              .text());
    }
    const std::vector<KernelFigures> all_kernels = kernel_figures(report);
    std::vector<std::string> kernels(std::min(all_kernels.size(), max_page_kernels));
    for (std::size_t index = 0; index < kernels.size(); ++index) kernels[index] = page_kernel(all_kernels[index]);
    return ObjectText()
        .add("title", json_text(report.title))
        .add("policy", json_text(report.policy))
        .add("sharing", json_text(report.sharing))
        .add("dryRun", report.dry_run ? "true" : "false")
        .add("makespan", json_real(figures.makespan_s))
        .add("throughput", json_real(figures.throughput_jobs_per_s))
        .add("restarts", std::to_string(report.restarts))
        .add("devices", "[" + join(devices) + "]")
        .add("kernels", "[" + join(kernels) + "]")
        .add("moreKernels", std::to_string(all_kernels.size() - kernels.size()))
        .open_text();
}

}  // namespace

void write_html_report(const RunReport& report, const TextSink& write) {
    write(page_file("page.html"));
    write(R"(<script type="application/json" id="data">)" + without_tags(page_run(report)) + R"(, "jobs": [)");
    const std::vector<JobSpan> spans = lay_out_jobs(report);
    for (std::size_t index = 0; index < spans.size(); ++index) {
        write((index > 0 ? ",\n" : "\n") + without_tags(page_job(report.jobs[index], spans[index])));
    }
    write("]}</script>\n");
    for (const char* script : {"data.js", "charts.js", "tables.js"}) {
        write(fmt::format("<script>\n{}</script>\n", page_file(script)));
    }
}

}  // namespace pdlb::report
