#pragma once

#include <filesystem>

#include "jobfile/job_file.hpp"
#include "report/report_file.hpp"
#include "supervise/referee.hpp"

namespace pdlb::core {

struct RunOptions {
    std::vector<std::string> command;  ///< As it was typed, for the advice on running it again.
    std::filesystem::path job_file;    ///< "-" for lines from stdin.
    JobFileOptions reading;
    SupervisorOptions supervisor;
    std::vector<ReportRequest> reports;
    bool resume = false;
    bool quiet = false;

    bool reads_stdin() const { return job_file == "-"; }
};

/// All that pdlb-run does with a job file: checks it, runs it, keeps the journal, and tells the user. Takes over the
/// process's signals. Returns the exit status, and throws InputError only if nothing ran.
int run_job_file(RunOptions options);

}  // namespace pdlb::core
