#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "io/jobfile/job_file.hpp"
#include "io/jobfile/job_reader.hpp"

// Turns the names by which jobs refer to each other into their order. Errors are InputError.

namespace pdlb::io {

using JobNames = std::map<std::string, JobIndex, std::less<>>;

/// What a job says in an `after` or a `from`.
struct JobReference {
    JobIndex job;
    std::string text;
    Place place;
};

/// The entries that one document has added to a file, from `first` on. Those before them stay as they are.
struct NewEntries {
    std::vector<JobEntry>& entries;
    const JobNames& earlier;  ///< The names of those before them.
    const Document& document;
    JobIndex first = JobIndex(entries.size());
    std::vector<JobIndex> made_up;  ///< Those that were given no name, in order.
    std::vector<JobReference> afters;
    std::vector<JobReference> froms;
};

/// Refuses a name that was given twice, and makes those that were made up unique.
void name_jobs(const NewEntries& added);
/// Fills in `needs`, `from` and `published`, refuses cycles, and moves jobs behind those that they need. Returns where
/// each job went.
std::function<JobIndex(JobIndex)> link_and_order(const NewEntries& added, JobReader& reader);

}  // namespace pdlb::io
