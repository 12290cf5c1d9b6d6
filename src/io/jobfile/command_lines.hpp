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
    explicit CommandLines(const JobFile& file) : folders_(file.folders), outputs_(file.options.other_outputs) {}

    /// None for a blank line or a comment. Throws InputError, which names no place.
    std::optional<JobEntry> read(std::string_view line);
    /// The programs and scripts that the lines so far have named, and the run's own outputs among their arguments.
    const std::unordered_set<std::string>& inputs() const { return inputs_; }

private:
    bool needs_shell(const std::string& program);

    CommandFolders folders_;
    std::vector<std::filesystem::path> outputs_;
    ProgramFinder finder_;
    std::unordered_map<std::string, unsigned> copies_;  // By name.
    std::unordered_map<std::string, bool> needs_shell_;
    std::unordered_set<std::string> inputs_;
};

/// Reads a file of such lines, which run in the working folder. `options.out` is the journal's folder. Throws
/// InputError.
JobFile read_command_file(const std::filesystem::path& path, JobFileOptions options);

}  // namespace pdlb::io
