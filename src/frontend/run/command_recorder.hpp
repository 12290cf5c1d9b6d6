#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <set>
#include <thread>

#include "frontend/run/kernel_search.hpp"
#include "io/jobfile/command_words.hpp"
#include "io/jobfile/file_command.hpp"
#include "io/jobfile/fingerprint.hpp"
#include "runtime/command_job.hpp"

namespace pdlb::run {

/// A command on its way through the executor.
struct WatchedCommand {
    struct File {
        std::string path;
        std::optional<io::FileStamp> stamp;  ///< None if there was no regular file.

        bool operator==(const File&) const = default;
    };

    std::shared_ptr<const io::FileCommand> command;
    runtime::CommandJob job{command->spec};
    // As of its last start.
    std::vector<File> programs;
    std::vector<File> inputs;
    std::vector<File> arguments;  ///< Those that named small files.
    std::vector<File> redirected_inputs;
    std::set<std::string> redirected_outputs;
    bool is_compound = false;
    std::int64_t start_ns = 0;
};

/// The paths of a command's programs and scripts.
std::vector<std::string> programs_of(const io::CommandWords& words, const CommandSpec& spec, io::ProgramFinder& finder);
/// The paths that a command's shell opens in that mode.
std::set<std::string> redirected_files_of(const io::CommandWords& words, const CommandSpec& spec,
                                          io::CommandWords::Redirection::Mode mode);
/// What a journal knows the command by, given its programs' paths. `folder` is the job file's.
Digest journal_key_of(const io::FileCommand& command, const std::vector<std::string>& programs,
                      const std::filesystem::path& folder);

/// Makes the journal's records of commands. All the files of a record, its outputs too, are watched files. It reads
/// them on threads of its own. Safe from any thread.
class CommandRecorder {
public:
    /// `folder` is the job file's.
    explicit CommandRecorder(std::filesystem::path folder) : folder_(std::move(folder)) {}
    ~CommandRecorder();

    /// Call just before each attempt.
    void note_start(WatchedCommand& watched);
    /// What a journal knows it by, once it has started.
    Digest key_of(const WatchedCommand& watched) const;
    /// For a command that is done. `take` is called once, on any thread.
    void record(std::shared_ptr<const WatchedCommand> watched, Route route, std::function<void(io::JobRecord)> take);
    /// Returns when all records are made. Those that would take long are left incomplete.
    void hurry();

private:
    /// The last record that needed no file but its programs. The next command is often like it, and needs no thread.
    struct PlainRecord {
        std::filesystem::path folder;
        std::vector<WatchedCommand::File> programs;
        Route route = Route::shared;
        std::vector<io::WatchedFile> watched;
    };

    io::JobRecord record_of(const WatchedCommand& watched, Route route);
    std::set<std::string> kernel_files_of(const WatchedCommand& watched, Route route);
    void work();

    const std::filesystem::path folder_;
    io::InputFingerprints fingerprints_;
    KernelSearch kernels_;
    std::stop_source stop_;
    std::mutex finder_mutex_;
    io::ProgramFinder finder_;

    std::mutex mutex_;
    std::condition_variable has_task_;
    std::condition_variable is_idle_;
    std::deque<std::function<void()>> tasks_;
    std::size_t unfinished_ = 0;
    std::optional<PlainRecord> plain_;
    bool is_closing_ = false;
    std::vector<std::thread> threads_;
};

}  // namespace pdlb::run
