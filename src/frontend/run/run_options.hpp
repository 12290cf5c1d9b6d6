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

    bool reads_stdin() const { return job_file == "-"; }
    /// Of pdlb-run, and of a cluster's rank 0.
    std::filesystem::path journal_path() const;
    /// Keeps jobs from the journal, the reports, the model and the file on stdin. Throws InputError if two are one
    /// file.
    void claim_outputs();
};

}  // namespace pdlb::run
