#include "frontend/run/run_options.hpp"

#include <algorithm>

#include "frontend/run/journal.hpp"
#include "io/jobfile/command_lines.hpp"
#include "support/file_identity.hpp"

namespace pdlb::run {

std::filesystem::path RunOptions::journal_path() const {
    // Commands may come through a pipe, as from the shell's <(...), which has no folder for a journal.
    std::error_code ignored;
    const bool is_piped =
        reads_stdin() || (lists_commands && (job_file.native().starts_with("/dev/fd/") || job_file == "/dev/stdin" ||
                                             std::filesystem::is_fifo(job_file, ignored)));
    std::filesystem::path name = is_piped ? "stdin" : job_file.stem();
    return std::filesystem::absolute((reading.out.empty() && !is_piped ? job_file.parent_path() : reading.out) /
                                     name.concat(".journal"));
}

void RunOptions::claim_outputs() {
    std::vector<std::filesystem::path>& outputs = reading.other_outputs;
    outputs.push_back(journal_path());
    for (const auto& [rank, journal] : find_journals_of_ranks(journal_path())) outputs.push_back(journal);
    for (const report::ReportRequest& report : reports) outputs.push_back(report.path);
    if (reads_stdin()) reading.other_inputs.emplace_back("/dev/stdin");
    if (!worker.executor.model.empty()) reading.other_inputs.emplace_back(worker.executor.model);
    check_outputs(outputs, reading.other_inputs);
}

io::JobFile RunOptions::read_jobs() {
    io::JobFileOptions options = reading;
    if (lists_commands) options.out = journal_path().parent_path();
    io::JobFile file = (lists_commands ? io::read_command_file : io::read_job_file)(job_file, std::move(options));
    worker.has_only_commands =
        std::ranges::all_of(file.entries, [](const io::JobEntry& entry) { return entry.command != nullptr; }) &&
        (lists_commands || !file.entries.empty());
    return file;
}

}  // namespace pdlb::run
