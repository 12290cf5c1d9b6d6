#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "job/command.hpp"
#include "support/digest.hpp"

namespace pdlb::io {

/// A command of a job file or of a list of commands, with its parameters filled in.
struct FileCommand {
    CommandSpec spec;
    std::vector<std::filesystem::path> inputs;  ///< With `spec.in`.
    bool tune = true;
    bool is_line = false;  ///< It is of a list of commands.
    /// A digest of all that its results depend on, except files' contents and the jobs that it needs. It tells equal
    /// commands apart by their order, since each may be a trial of its own.
    Digest cache_key;

    /// Its outputs, and the files of its stdout and stderr.
    std::vector<std::filesystem::path> written_files() const;
};

/// Where the paths of a file's commands start.
struct CommandFolders {
    CommandFolders() = default;
    /// `out_folder` has the journal, and also takes the streams' files if `takes_streams`.
    CommandFolders(const std::filesystem::path& root_folder, const std::filesystem::path& out_folder,
                   bool takes_streams);

    std::filesystem::path root;     ///< With its links followed.
    std::filesystem::path streams;  ///< Empty for each command's own folder.
    std::string root_from_journal;  ///< Commands in two folders differ, even if they share a journal.
};

}  // namespace pdlb::io
