#pragma once

#include <filesystem>

#include "jobfile/job_file.hpp"
#include "report/report_file.hpp"
#include "supervise/referee.hpp"

namespace pdlb::core {

struct RunOptions {
    std::filesystem::path job_file;
    JobFileOptions reading;
    SupervisorOptions supervisor;
    std::vector<ReportRequest> reports;
    bool resume = false;
    bool quiet = false;
};

/// All that pdlb-run does with a job file: checks it, runs it, keeps the journal, and tells the user. Takes over the
/// process's signals. Returns the exit status, and throws Error only if nothing ran.
int run_job_file(RunOptions options);

}  // namespace pdlb::core
