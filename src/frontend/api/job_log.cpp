#include "frontend/api/job_log.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "pdlb/error.hpp"
#include "report/report_formats.hpp"
#include "report/summary.hpp"

namespace pdlb::api {

constexpr std::size_t max_logged_jobs = 10'000;

void JobLog::add(const std::string& name, const Outcome& outcome) {
    if (!is_started_) return;
    report::JobReport job{.name = name, .outcome = outcome, .attempts = outcome.device ? 1U : 0U};
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    if (++count_ > max_logged_jobs) jobs_.pop_front();
}

report::RunReport JobLog::snapshot() const {
    std::unique_lock lock(mutex_);
    report::RunReport run{.policy = policy_, .devices = devices_, .jobs = {jobs_.begin(), jobs_.end()}};
    run.title = count_ > jobs_.size() ? fmt::format("The last {} of {} jobs", jobs_.size(), count_) : "A pool's jobs";
    lock.unlock();
    double first_s = HUGE_VAL;
    for (const report::JobReport& job : run.jobs) {
        if (job.has_times()) first_s = std::min(first_s, job.outcome.start_s);
    }
    for (report::JobReport& job : run.jobs) {
        if (!job.has_times()) continue;
        run.process_s = std::max(run.process_s, job.outcome.end_s - opened_s_);
        const auto shift = [&](auto& times) {
            times.start_s -= first_s;
            times.end_s -= first_s;
        };
        shift(job.outcome);
        std::ranges::for_each(job.outcome.parts, shift);
    }
    return run;
}

std::string JobLog::text(std::string_view format) const {
    const std::map<std::string_view, report::ReportFormat> writers{{"html", report::write_html_report},
                                                                   {"json", report::write_json_report},
                                                                   {"csv", report::write_csv_report},
                                                                   {"trace", report::write_trace_events}};
    const report::RunReport run = snapshot();
    if (format == "summary") return run.title + ":\n" + report::format_summary(run);
    const auto writer = writers.find(format);
    if (writer == writers.end())
        throw InputError(fmt::format("a report's format is summary, html, json, csv or trace, not '{}'", format));
    std::string text;
    writer->second(run, [&](std::string_view piece) { text += piece; });
    return text;
}

}  // namespace pdlb::api
