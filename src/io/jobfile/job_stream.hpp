#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "io/jobfile/command_lines.hpp"
#include "io/jobfile/job_loader.hpp"

namespace pdlb::io {

/// A job file that grows, line by line. Each line is a job file of its own, or one job alone, whose kernels and tables
/// are read when it arrives. Its `after` may name the jobs of earlier lines.
class JobStream {
public:
    struct Line {
        std::size_t number = 0;
        JobIndex first = 0;  ///< Its jobs, up to `end`.
        JobIndex end = 0;
        /// Jobs of earlier lines that must end before this line's are made: those that they need, and those that use
        /// the same files.
        std::vector<JobIndex> waits_for;
    };

    /// Paths start from `folder`, by default the working one.
    explicit JobStream(JobFileOptions options, const std::filesystem::path& folder = {});

    const JobFile& file() const { return file_; }
    /// A line that is wrong becomes one job, which fails with the reason.
    Line add_line(std::size_t number, std::string text);
    /// For a stream of shell commands. A blank line or a comment has no jobs.
    Line add_command_line(std::size_t number, std::string_view text);
    Line add_bad_line(std::size_t number, std::string reason);
    /// Frees the text of a job that has ended.
    void forget(JobIndex job);
    /// Throws InputError for a setting that no line has used.
    void check_settings_were_used() const;
    /// Whether a line, even one that was wrong, has named this file as an input. Such a file must not be written.
    bool was_named_as_input(const std::filesystem::path& output) const;

private:
    struct FileUsers {
        std::optional<JobIndex> writer;  // The last.
        std::vector<JobIndex> readers;   // Since then.
    };

    void note_inputs(const std::vector<PathClaims::Use>& uses);
    void refuse_saves_over_inputs(const std::vector<PathClaims::Use>& uses, std::size_t line) const;
    void order_by_files(const std::vector<PathClaims::Use>& uses, Line& line);

    JobFile file_;
    CommandLines commands_{file_};
    JobNames names_;
    std::set<std::string> parameter_names_;
    std::unordered_map<std::string, FileUsers> users_;  // By path, with its links followed.
    std::map<FileIdentity, std::string> inputs_;        // The files that were read before any line saved them.
};

}  // namespace pdlb::io
