#pragma once

#include <set>
#include <string>

#include "io/jobfile/entry_links.hpp"
#include "io/jobfile/path_claims.hpp"

namespace pdlb::io {

/// What else was seen while jobs were loaded.
struct LoadNotes {
    std::set<std::string> parameter_names;
    PathClaims claims;
};

/// Checks the jobs of the document at `file.path`, and appends them to `file.entries`. `earlier` names those that are
/// there already. Throws InputError, and may then leave the entries and the notes half made.
void append_jobs(JobFile& file, const JobNames& earlier, LoadNotes& notes);

/// Throws InputError for a setting that is none of `parameter_names`.
void check_settings(const JobFileOptions& options, const std::set<std::string>& parameter_names,
                    const std::string& file_name);

}  // namespace pdlb::io
