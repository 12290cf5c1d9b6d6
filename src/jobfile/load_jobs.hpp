#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "jobfile/job_file.hpp"
#include "jobfile/prepared_job.hpp"

namespace pdlb::core {

struct LoadedJob : PreparedJob {
    std::vector<std::size_t> after;  ///< Positions of earlier jobs, for `Submission::after_in_batch`.
    double timeout_s = 0;            ///< Zero for none.
    /// Why it could not be made. Its `spec` can still be submitted, and fails with this.
    std::string error;
};

/// Makes all of a file's jobs at once, in the order of its entries:
///
///     load_jobs(read_job_file("jobs.json"))
///     load_jobs(parse_job_file(R"([{"use": "polybench/gemm", "params": {"n": 64}}])", "inline.json"))
std::vector<LoadedJob> load_jobs(const JobFile& file);

}  // namespace pdlb::core
