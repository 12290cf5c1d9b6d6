#include "frontend/run/command_recorder.hpp"

#include <algorithm>
#include <chrono>

namespace pdlb::run {
namespace {

using Mode = io::CommandWords::Redirection::Mode;

/// With several, one large file does not hold up the other commands.
constexpr std::size_t max_recording_threads = 4;
constexpr std::size_t max_watched_arguments = 64;

bool is_written_by(const io::FileCommand& command, const std::filesystem::path& path) {
    std::error_code ignored;
    return std::ranges::any_of(command.written_files(), [&](const std::filesystem::path& written) {
        return std::filesystem::equivalent(written, path, ignored);
    });
}

bool has_only_programs(const WatchedCommand& watched) {
    return watched.inputs.empty() && watched.arguments.empty() && watched.job.files.empty() &&
           watched.job.sources.empty() && watched.command->written_files().empty() &&
           watched.redirected_inputs.empty() && watched.redirected_outputs.empty();
}

/// A pipe or a folder may hold something else next time, and a file that has appeared may have been read.
bool stays_empty(const std::string& path) {
    std::error_code ignored;
    const std::filesystem::file_type type = std::filesystem::status(path, ignored).type();
    return type == std::filesystem::file_type::not_found || type == std::filesystem::file_type::character;
}

}  // namespace

std::vector<std::string> programs_of(const io::CommandWords& words, const CommandSpec& spec,
                                     io::ProgramFinder& finder) {
    std::vector<std::string> paths;
    for (const io::CommandWords::Program& program : words.programs) {
        if (std::string path = finder.find(program, spec); !path.empty()) paths.push_back(std::move(path));
    }
    return paths;
}

std::set<std::string> redirected_files_of(const io::CommandWords& words, const CommandSpec& spec, Mode mode) {
    std::set<std::string> paths;
    for (const io::CommandWords::Redirection& redirection : words.redirections) {
        if (redirection.mode != mode) continue;
        std::filesystem::path path = spec.folder;
        for (const std::filesystem::path& part : redirection.path) {
            if (part != ".") path /= part;
        }
        paths.insert(path);
    }
    return paths;
}

Digest journal_key_of(const io::FileCommand& command, const std::vector<std::string>& programs,
                      const std::filesystem::path& folder) {
    Hasher hasher;
    hasher.add(command.cache_key);
    for (const std::string& program : programs) hasher.add(io::path_from(folder, program));
    return hasher.digest();
}

CommandRecorder::~CommandRecorder() {
    stop_.request_stop();
    std::unique_lock lock(mutex_);
    is_closing_ = true;
    has_task_.notify_all();
    lock.unlock();
    for (std::thread& thread : threads_) thread.join();
}

void CommandRecorder::note_start(WatchedCommand& watched) {
    const CommandSpec& spec = watched.command->spec;
    const io::CommandWords words(spec.words);
    std::unique_lock lock(finder_mutex_);
    const std::vector<std::string> programs = programs_of(words, spec, finder_);
    lock.unlock();
    watched.programs = watched.inputs = watched.arguments = watched.redirected_inputs = {};
    watched.start_ns = std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
    for (const std::string& path : programs) watched.programs.push_back({path, io::stamp_of(path)});
    for (const std::filesystem::path& path : watched.command->inputs)
        watched.inputs.push_back({path, io::stamp_of(path)});
    for (const std::string& path : redirected_files_of(words, spec, Mode::read))
        watched.redirected_inputs.push_back({path, io::stamp_of(path)});
    watched.redirected_outputs = redirected_files_of(words, spec, Mode::write);
    watched.is_compound = words.is_compound;
    for (std::size_t index = 0; index < words.arguments.size(); ++index) {
        const std::string& argument = words.arguments[index];
        if (index >= max_watched_arguments && !KernelSearch::has_kernel_suffix(argument)) continue;
        std::string path = argument.starts_with('/') ? argument : spec.folder.native() + '/' + argument;
        if (const auto stamp = io::stamp_of(path); stamp && stamp->size <= KernelSearch::max_kernel_bytes)
            watched.arguments.push_back({std::move(path), stamp});
    }
}

std::set<std::string> CommandRecorder::kernel_files_of(const WatchedCommand& watched, Route route) {
    const runtime::CommandJob& job = watched.job;
    if (job.sources.empty() && route == Route::shared) return {};
    std::vector<std::string> sources = job.sources;
    const bool has_unseen = std::erase(sources, "") > 0 || route != Route::shared;
    KernelSearch::Question question{job.spec.folder, job.files, {}, sources, has_unseen, watched.start_ns};
    for (const WatchedCommand::File& program : watched.programs) question.programs.push_back(program.path);
    for (const auto& [path, stamp] : watched.arguments) {
        // Any other file that has changed is taken for a result.
        if (KernelSearch::has_kernel_suffix(path) || io::stamp_of(path) == stamp) question.arguments.push_back(path);
    }
    return kernels_.find(question);
}

Digest CommandRecorder::key_of(const WatchedCommand& watched) const {
    std::vector<std::string> programs;
    programs.reserve(watched.programs.size());
    for (const WatchedCommand::File& program : watched.programs) programs.push_back(program.path);
    return journal_key_of(*watched.command, programs, folder_);
}

io::JobRecord CommandRecorder::record_of(const WatchedCommand& watched, Route route) {
    const io::FileCommand& command = *watched.command;
    io::JobRecord record{.cache_key = key_of(watched), .complete = true};
    std::set<std::string> seen;
    const auto watch = [&](const std::string& path, const std::optional<io::FileStamp>& stamp) {
        if (!seen.insert(path).second || is_written_by(command, path)) return;
        const auto fingerprint = stamp ? fingerprints_.of({path, *stamp}, stop_.get_token()) : std::nullopt;
        record.complete = record.complete && (stamp ? fingerprint.has_value() : stays_empty(path));
        record.watched.push_back(
            {io::path_from(folder_, path), stamp.has_value(), fingerprint.value_or(io::Fingerprint{})});
    };
    for (const auto& [path, stamp] : watched.programs) watch(path, stamp);
    for (const auto& [path, stamp] : watched.inputs) watch(path, stamp);
    for (const auto& [path, stamp] : watched.redirected_inputs) {
        const bool is_own = watched.is_compound && io::stamp_of(path) != stamp;  // As in `make x; solve < x`.
        if (!is_own) watch(path, stamp);
    }

    std::set<std::string> used = kernel_files_of(watched, route);
    used.insert(watched.job.files.begin(), watched.job.files.end());
    for (const std::string& path : used) {
        const std::optional<io::FileStamp> stamp = io::stamp_of(path);
        if (stamp && stamp->changed_ns > watched.start_ns && !is_written_by(command, path)) record.complete = false;
        watch(path, stamp);
    }
    for (const std::filesystem::path& path : command.written_files()) {
        if (!io::stamp_of(path)) continue;  // Such as /dev/null.
        const std::optional<io::Fingerprint> fingerprint = io::fingerprint_of(path, stop_.get_token());
        record.complete = record.complete && fingerprint;
        if (fingerprint) record.watched.push_back({io::path_from(folder_, path), true, *fingerprint});
    }
    for (const std::string& path : watched.redirected_outputs) {
        if (!io::stamp_of(path)) continue;
        // One that changes meanwhile has another writer, and is not watched.
        const std::optional<io::Fingerprint> fingerprint = io::fingerprint_of(path, stop_.get_token());
        record.complete = record.complete && (fingerprint || !stop_.stop_requested());
        if (fingerprint) record.watched.push_back({io::path_from(folder_, path), true, *fingerprint});
    }
    if (record.complete && used.empty() && has_only_programs(watched)) {
        const std::lock_guard lock(mutex_);
        plain_ = {command.spec.folder, watched.programs, route, record.watched};
    }
    return record;
}

void CommandRecorder::record(std::shared_ptr<const WatchedCommand> watched, Route route,
                             std::function<void(io::JobRecord)> take) {
    std::unique_lock lock(mutex_);
    if (plain_ && has_only_programs(*watched) && plain_->route == route && plain_->programs == watched->programs &&
        plain_->folder.native() == watched->job.spec.folder.native()) {
        std::vector<io::WatchedFile> files = plain_->watched;
        lock.unlock();
        return take({.cache_key = key_of(*watched), .watched = std::move(files), .complete = true});
    }
    tasks_.emplace_back(
        [this, route, done = std::move(watched), give = std::move(take)] { give(record_of(*done, route)); });
    if (++unfinished_ > threads_.size() && threads_.size() < max_recording_threads)
        threads_.emplace_back(&CommandRecorder::work, this);
    has_task_.notify_one();
}

void CommandRecorder::work() {
    for (std::unique_lock lock(mutex_);;) {
        has_task_.wait(lock, [this] { return is_closing_ || !tasks_.empty(); });
        if (is_closing_) return;
        std::function<void()> task = std::move(tasks_.front());
        tasks_.pop_front();
        lock.unlock();
        std::exchange(task, nullptr)();
        lock.lock();
        if (--unfinished_ == 0) is_idle_.notify_all();
    }
}

void CommandRecorder::hurry() {
    constexpr std::chrono::milliseconds grace(100);
    std::unique_lock lock(mutex_);
    if (is_idle_.wait_for(lock, grace, [this] { return unfinished_ == 0; })) return;
    stop_.request_stop();
    is_idle_.wait(lock, [this] { return unfinished_ == 0; });
}

}  // namespace pdlb::run
