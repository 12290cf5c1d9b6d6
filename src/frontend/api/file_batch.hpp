#pragma once

#include "frontend/api/batch.hpp"
#include "io/jobfile/job_file.hpp"

namespace pdlb::api {

/// Submits all of a job file's jobs through `batch`, once the pool has room. Only an isolated pool runs its commands.
void submit_job_file(const io::JobFile& file, Batch& batch, runtime::Executor& executor, bool is_isolated);

}  // namespace pdlb::api
