#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "io/jobfile/command_words.hpp"
#include "io/jobfile/job_file.hpp"

namespace pdlb::io {

/// Makes each line of a list of shell commands a job, which is named by its line.
class CommandLines {
public:
    explicit CommandLines(CommandFolders folders) : folders_(std::move(folders)) {}

    /// None for a blank line or a comment. Throws InputError, which names no place.
    std::optional<JobEntry> read(std::string_view line);
    /// The programs and scripts that the lines so far have named.
    const std::unordered_set<std::string>& programs() const { return programs_; }

private:
    bool needs_shell(const std::string& program);

    CommandFolders folders_;
    ProgramFinder finder_;
    std::unordered_map<std::string, unsigned> copies_;  // By name.
    std::unordered_map<std::string, bool> needs_shell_;
    std::unordered_set<std::string> programs_;
};

/// Reads a file of such lines, which run in the working folder. `options.out` is the journal's folder. Throws
/// InputError.
JobFile read_command_file(const std::filesystem::path& path, JobFileOptions options);

}  // namespace pdlb::io
