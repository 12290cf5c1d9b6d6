#pragma once

#include "frontend/run/run_options.hpp"

namespace pdlb::run {

/// All that pdlb-run does with a job file: checks it, runs it, keeps the journal, and tells the user. Takes over the
/// process's signals. Returns the exit status, and throws InputError only if nothing ran.
int run_job_file(RunOptions options);

}  // namespace pdlb::run
