#pragma once

// Runs a pool of OpenCL jobs on the CPU and the GPUs at once.
//
//     pdlb::Pool pool;
//     pdlb::Job job(pdlb::Program::from_file("saxpy.cl"));
//     job.launch("saxpy", {y.size()}, 2.0f, pdlb::in(x), pdlb::inout(y));
//     pool.submit(std::move(job)).get();

#include "pdlb/arguments.hpp"
#include "pdlb/error.hpp"
#include "pdlb/job.hpp"
#include "pdlb/pinned.hpp"
#include "pdlb/pool.hpp"
#include "pdlb/program.hpp"
#include "pdlb/range.hpp"
#include "pdlb/result.hpp"
#include "pdlb/status.hpp"
