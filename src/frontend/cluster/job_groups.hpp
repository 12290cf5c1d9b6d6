#pragma once

#include <functional>
#include <optional>

#include "io/jobfile/job_file.hpp"

namespace pdlb::cluster {

/// Jobs that run on one node, in the file's order.
using JobList = std::vector<io::JobIndex>;

/// The smallest groups such that jobs which pass data in memory are together, and no groups wait for each other in a
/// cycle. They are in the order of their first jobs.
std::vector<JobList> group_jobs(const std::vector<io::JobEntry>& entries);

/// Joins the groups that read images and wait for no other, in order, into splits: as many whole groups as fit a block,
/// by the decoded size that `bytes_of` gives each job. By default a block is 64 MB, or less if that leaves fewer than
/// four splits for each of `nodes`.
std::vector<JobList> group_pictures(std::vector<JobList> groups, const std::vector<io::JobEntry>& entries,
                                    const std::function<std::size_t(io::JobIndex)>& bytes_of,
                                    std::optional<std::size_t> block_bytes, std::size_t nodes);

}  // namespace pdlb::cluster
