#include "frontend/run/reporter.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "report/summary.hpp"
#include "support/clock.hpp"
#include "worker/command/command_runner.hpp"

namespace pdlb::run {

Reporter::Reporter(RunContext& context, report::RunReport& report)
    : options_(context.options), file_(context.file), console_(context.console), report_(report) {
    try {
        for (const report::ReportRequest& request : options_.reports) report_files_.emplace_back(request);
    } catch (const Error& error) {
        throw InputError(error.what());
    }
}

bool Reporter::note_end(io::JobIndex job) {
    if (report_.job(job).went_wrong()) print_failure(report_.job(job));
    return meter_.note_end(job, now_s());
}

void Reporter::print_failure(report::JobReport job) {
    constexpr std::size_t max_failures_shown = 50;
    if (++failures_ > max_failures_shown) return;
    // A stderr with no file has just been printed whole.
    if (std::string& error = job.outcome.error; job.command && job.command->spec.err.empty())
        error.resize(std::min(error.size(), error.find(worker::stderr_quote_mark)));
    const auto [first, is_new] = first_to_fail_.emplace(digest_of(job.outcome.error), job.name);
    if (is_new || job.outcome.error.find('\n') == std::string::npos) {
        console_.write(stderr, console_.speaker() + ": " + report::format_failure(job));
    } else {
        console_.tell(fmt::format("job '{}' failed, as '{}' did", job.name, first->second));
    }
    if (failures_ == max_failures_shown) console_.tell("further failures are only counted: --report has them all");
}

void Reporter::note_running(std::vector<report::RunningJob> running, std::optional<double> waiting_s) {
    const double now = now_s();
    meter_.sample(std::move(running), now);
    if (now >= console_.next_show_s()) console_.show(meter_.progress(waiting_s, now), now);
}

void Reporter::note_error(const std::string& message) {
    console_.tell(message);
    has_error_ = true;
}

void Reporter::withhold_reports(const std::function<bool(const std::filesystem::path&)>& is_input) {
    report_files_.remove_if([&](const ReportFile& report) {
        if (!is_input(report.path)) return false;
        note_error(
            fmt::format("{} is an input, so no report is written over it: choose another path", report.path.string()));
        return true;
    });
}

/// After a signal, there is no time to work them all out.
void Reporter::complete_parameters(io::JobIndex index) {
    report::JobReport& job = report_.jobs[index];
    if (!job.params.empty() || (job.succeeded() && !job.command)) return;
    const io::JobEntry& entry = file_.entries[index];
    job.params = job.outcome.status == Status::cancelled ? entry.bindings : maker_.parameters(entry);
}

void Reporter::write(ReportFile& file) const {
    constexpr std::size_t block_bytes = 1U << 16U;
    std::string block;
    file.format(report_, [&](std::string_view piece) {
        if (block.append(piece).size() < block_bytes) return;
        file.output.file().write(block);
        block.clear();
    });
    file.output.file().write(block);
    file.output.commit();
}

int Reporter::conclude(int signal) {
    console_.close_panel();
    for (io::JobIndex job = 0; job < report_.jobs.size() && !report_files_.empty(); ++job) complete_parameters(job);
    report_.title = file_.path.filename().string();
    report_.process_s = now_s() - console_.start_s();
    for (ReportFile& file : report_files_) {
        try {
            write(file);
        } catch (const Error& error) {
            note_error(error.what());
        }
    }
    const bool all_done = std::ranges::all_of(report_.jobs, &report::JobReport::succeeded);
    std::FILE* const for_summary = options_.shares_stdout() ? stdout : stderr;
    // mpirun gives a rank a terminal for stdout, wherever its own goes.
    const bool colored = Console::takes_color(for_summary) && (report_.nodes.empty() || Console::takes_color(stderr));
    if (!options_.quiet) console_.write(for_summary, report::format_summary(report_, colored));
    if (signal != 0) console_.tell(fmt::format("stopped ({})", strsignal(signal)));
    if (!all_done && !report_.dry_run && !options_.quiet) {
        const char* how = options_.reads_stdin()  ? "give the same lines to"
                          : report_.nodes.empty() ? ""
                                                  : "start any number of ranks of";
        console_.write(for_summary, report::format_rerun(options_.command, how));
    }
    if (signal != 0) return 128 + signal;
    return all_done && !has_error_ ? 0 : 1;
}

}  // namespace pdlb::run
