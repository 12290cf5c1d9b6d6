#pragma once

#include <cstddef>
#include <vector>

#include "job/job.hpp"
#include "predict/job_work.hpp"

namespace pdlb::predict {

/// A calibration runs each probe at its sizes in turn, and stops after the first that takes this long.
constexpr double long_enough_for_probe_s = 0.012;
/// Fewer measured probe jobs than this are a calibration that was cut short.
constexpr std::size_t least_probe_jobs = 10;

/// The jobs of a calibration: for each probe kernel, growing sizes. They own their data, which they share, so they
/// must run one at a time.
std::vector<std::vector<JobSpec>> probe_jobs();

bool is_probe(const JobWork& job);

}  // namespace pdlb::predict
