#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "io/formats/value.hpp"
#include "io/jobfile/document.hpp"
#include "io/jobfile/file_command.hpp"

namespace pdlb::io {

struct JobFileOptions {
    /// Parameters' names and values, which override those in the file.
    std::vector<std::pair<std::string, std::string>> settings;
    /// Where `save` paths start. Empty for the job file's folder.
    std::filesystem::path out;
    /// What else the run writes, such as its report, which no job may read or save.
    std::vector<std::filesystem::path> other_outputs;
    /// What else it reads, such as its model, which nothing may be saved over.
    std::vector<std::filesystem::path> other_inputs;
};

/// A position in `JobFile::entries`.
using JobIndex = std::uint32_t;

/// The minimum that is needed to order one job, and to build it later with a JobMaker.
struct JobEntry {
    /// A buffer that starts from another job's.
    struct From {
        JobIndex job = 0;
        std::uint32_t product = 0;  ///< A position in that job's `published`.
    };

    std::string name;
    std::size_t offset = 0;              ///< Where in the job file's text its definition starts.
    std::vector<NamedValue> bindings;    ///< From `sweep`, `table` and `each`.
    std::vector<JobIndex> needs;         ///< By `after`, `from` or a file. Sorted, and all earlier than this job.
    std::vector<From> from;              ///< In the order of its buffers.
    std::vector<std::string> published;  ///< Its buffers that other jobs start from.
    std::string device;
    double timeout_s = 0;                  ///< Zero if it has none of its own.
    std::string error;                     ///< Why it will fail, if that is known already.
    std::shared_ptr<Documents> documents;  ///< The job file's text, and the files that it names.
    bool reads_picture = false;
    bool awaits_data = false;  ///< A command has yet to make a file of its buffers, so it cannot be planned.
    /// Null for a job of kernels, and for a command whose words cannot be worked out. With an `error` it does not run.
    std::shared_ptr<const FileCommand> command;
};

/// A job file that has been checked: its syntax, keys and names, the order of its jobs and the paths that they save.
struct JobFile {
    std::filesystem::path path;  ///< Absolute.
    JobFileOptions options;      ///< With `out` filled in, and absolute.
    std::shared_ptr<Documents> documents;
    /// In the file's order, except that a job which is needed stands before the first that needs it.
    std::vector<JobEntry> entries;
    CommandFolders folders;
};

/// Why a command that waits for no job cannot start: an input is missing. Empty otherwise.
std::string check_start(const JobEntry& entry);

/// One with no text and no jobs yet.
JobFile empty_job_file(const std::filesystem::path& path, JobFileOptions options);
/// Throws InputError, with the place and the fix, for whatever must stop the whole pool.
JobFile read_job_file(const std::filesystem::path& path, JobFileOptions options = {});
/// Reads `text` as if it were the file at `path`.
JobFile parse_job_file(std::string text, const std::filesystem::path& path, JobFileOptions options = {});

}  // namespace pdlb::io
