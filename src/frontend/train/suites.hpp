#pragma once

#include <deque>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "io/jobfile/file_job.hpp"
#include "kernel/analysis/analysis.hpp"
#include "predict/job_work.hpp"

namespace pdlb::train {

struct SuiteJob : io::PreparedJob {
    std::string suite;                    ///< As in Measurement.
    std::optional<io::FileJob> file_job;  ///< None for a probe.
    std::vector<const SuiteJob*> makers;  ///< One for each buffer that it takes from another job.
};
using SuiteJobs = std::deque<SuiteJob>;

/// The jobs of the files, after a calibration's probes if those are wanted. Throws InputError for a wrong file, for
/// two files of one name, and if `measurements`, which the caller will write, is among the jobs' files.
SuiteJobs load_suites(const std::vector<std::filesystem::path>& files, bool with_probes,
                      const std::filesystem::path& measurements);

/// Null for a job with no program.
std::shared_ptr<const kernel::ProgramAnalysis> analysis_of(const JobSpec& job, kernel::Analyzer& analyzer);

/// Recomputes the feature columns of a file of measurements from the jobs that were measured, with no device.
/// Throws InputError, and changes nothing, if one of them is missing or launches other kernels now.
void refresh_features(const std::filesystem::path& measurements, const SuiteJobs& jobs);

}  // namespace pdlb::train
