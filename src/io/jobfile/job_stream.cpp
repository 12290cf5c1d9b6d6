#include "io/jobfile/job_stream.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pdlb::io {
namespace {

constexpr const char* stream_name = "stdin";

void sort_and_thin(std::vector<JobIndex>& jobs) {
    std::ranges::sort(jobs);
    jobs.erase(std::unique(jobs.begin(), jobs.end()), jobs.end());
}

}  // namespace

JobStream::JobStream(JobFileOptions options, const std::filesystem::path& folder)
    : file_(empty_job_file(folder / stream_name, std::move(options))) {}

JobStream::Line JobStream::add_line(std::size_t number, std::string text) {
    Line line{number, JobIndex(file_.entries.size())};
    file_.documents = std::make_shared<Documents>();
    file_.documents->add(file_.path, stream_name, std::move(text), number);
    LoadNotes notes;
    try {
        append_jobs(file_, names_, notes);
        parameter_names_.merge(notes.parameter_names);
        const std::vector<PathClaims::Use> uses = notes.claims.uses();
        refuse_saves_over_inputs(uses, number);
        note_inputs(uses);
        order_by_files(uses, line);
    } catch (const Error& error) {
        for (const auto& [path, document] : file_.documents->files()) {
            if (document->stream_line == 0) notes.claims.add_definition(path);
        }
        // A line that is wrong may not have been read as far as its data files.
        for (const std::filesystem::path& output : file_.options.other_outputs) {
            const std::string& written = file_.documents->open(file_.path)->text;
            if (written.find(output.filename().string() + '"') != std::string::npos)
                notes.claims.add_definition(output);
        }
        note_inputs(notes.claims.uses());
        file_.entries.resize(line.first);
        return add_bad_line(number, error.what());
    }
    line.end = JobIndex(file_.entries.size());
    for (JobIndex job = line.first; job < line.end; ++job) {
        JobEntry& entry = file_.entries[job];
        names_.emplace(entry.name, job);
        sort_and_thin(entry.needs);
        line.waits_for.insert(line.waits_for.end(), entry.needs.begin(),
                              std::ranges::lower_bound(entry.needs, line.first));
    }
    sort_and_thin(line.waits_for);
    return line;
}

JobStream::Line JobStream::add_command_line(std::size_t number, std::string_view text) {
    const auto first = JobIndex(file_.entries.size());
    try {
        if (std::optional<JobEntry> entry = commands_.read(text)) file_.entries.push_back(std::move(*entry));
    } catch (const Error& error) {
        return add_bad_line(number, fmt::format("{}:{}: {}", stream_name, number, error.what()));
    }
    return {number, first, JobIndex(file_.entries.size())};
}

JobStream::Line JobStream::add_bad_line(std::size_t number, std::string reason) {
    const auto job = JobIndex(file_.entries.size());
    file_.entries.push_back({.name = fmt::format("line {}", number), .error = std::move(reason)});
    return {number, job, job + 1};
}

void JobStream::note_inputs(const std::vector<PathClaims::Use>& uses) {
    for (const auto& [path, kind, job] : uses) {
        const auto file = kind == PathClaims::Use::Kind::saves ? std::nullopt : FileIdentity::of(path);
        if (!file || !file->path.empty()) continue;
        const auto users = users_.find(follow_links(path).string());
        if (users == users_.end() || !users->second.writer) inputs_[*file] = path;
    }
}

void JobStream::refuse_saves_over_inputs(const std::vector<PathClaims::Use>& uses, std::size_t line) const {
    for (const auto& [path, kind, job] : uses) {
        if (kind != PathClaims::Use::Kind::saves || !was_named_as_input(path)) continue;
        throw InputError(fmt::format("{}:{}: job '{}' would save over {}, which an earlier line reads: save elsewhere",
                                     stream_name, line, file_.entries[job].name, path));
    }
}

bool JobStream::was_named_as_input(const std::filesystem::path& output) const {
    const auto file = FileIdentity::of(output);
    const auto is_it = [&](const std::string& program) { return FileIdentity::of(program) == file; };
    if (file && std::ranges::any_of(commands_.inputs(), is_it)) return true;
    const auto input = file ? inputs_.find(*file) : inputs_.end();
    // If the input has been deleted since, another file may have got its inode.
    return input != inputs_.end() && FileIdentity::of(input->second) == file;
}

/// A file is read and written in the order of the lines. Within a line, its saves come first.
void JobStream::order_by_files(const std::vector<PathClaims::Use>& uses, Line& line) {
    for (const auto& [path, kind, job] : uses) {
        if (kind == PathClaims::Use::Kind::defines || !FileIdentity::of(path)) continue;
        FileUsers& users = users_[follow_links(path).string()];
        if (kind == PathClaims::Use::Kind::reads) {
            JobEntry& reader = file_.entries[job];
            std::error_code ignored;
            if (users.writer) reader.needs.push_back(*users.writer);
            if (users.writer && file_.entries[*users.writer].command && !reader.command &&
                !std::filesystem::exists(path, ignored))
                reader.awaits_data = true;
            users.readers.push_back(job);
            continue;
        }
        if (users.writer == job) continue;
        if (users.writer) line.waits_for.push_back(*users.writer);
        line.waits_for.insert(line.waits_for.end(), users.readers.begin(), users.readers.end());
        users = {job};
    }
}

void JobStream::forget(JobIndex job) {
    JobEntry& entry = file_.entries[job];
    if (entry.published.empty()) entry.documents.reset();  // Otherwise it may run again, for its buffers.
}

void JobStream::check_settings_were_used() const {
    if (!names_.empty()) check_settings(file_.options, parameter_names_, stream_name);
}

}  // namespace pdlb::io
