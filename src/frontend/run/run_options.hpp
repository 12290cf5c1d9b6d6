#pragma once

#include <filesystem>

#include "io/jobfile/job_file.hpp"
#include "report/report_formats.hpp"
#include "worker/worker_options.hpp"

namespace pdlb::run {

struct RunOptions {
    std::vector<std::string> command;  ///< As it was typed, for the advice on running it again.
    std::filesystem::path job_file;    ///< "-" for lines from stdin.
    io::JobFileOptions reading;
    worker::WorkerOptions worker;
    std::vector<report::ReportRequest> reports;
    bool resume = false;
    bool quiet = false;
    bool lists_commands = false;  ///< Each line of `job_file` is a shell command.

    bool reads_stdin() const { return job_file == "-"; }
    /// Whether stdout has a report's entry for each job, and nothing else.
    bool prints_results() const { return reads_stdin() && !lists_commands; }
    /// Whether the summary goes to stdout. Otherwise that is for the results, or for the commands' output.
    bool shares_stdout() const { return !reads_stdin() && (!lists_commands || worker.session.dry_run); }
    /// Of pdlb-run, and of a cluster's rank 0.
    std::filesystem::path journal_path() const;
    /// Keeps jobs from the journal, the reports, the model and the file on stdin. Throws InputError if two are one
    /// file.
    void claim_outputs();
    /// Not for stdin. Throws InputError.
    io::JobFile read_jobs();
};

}  // namespace pdlb::run
