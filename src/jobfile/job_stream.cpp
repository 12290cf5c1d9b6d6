#include "jobfile/job_stream.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace pdlb::core {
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
    try {
        LoadNotes notes = append_jobs(file_, names_);
        parameter_names_.merge(notes.parameter_names);
        order_by_files(notes.claims, line);
    } catch (const Error& error) {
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

JobStream::Line JobStream::add_bad_line(std::size_t number, std::string reason) {
    const auto job = JobIndex(file_.entries.size());
    file_.entries.push_back({.name = fmt::format("line {}", number), .error = std::move(reason)});
    return {number, job, job + 1};
}

/// A file is read and written in the order of the lines. Within a line, no file is both.
void JobStream::order_by_files(PathClaims& claims, Line& line) {
    for (const auto& [path, job, saves] : claims.uses()) {
        FileUsers& users = users_[path];
        if (!saves) {
            if (users.writer) file_.entries[job].needs.push_back(*users.writer);
            users.readers.push_back(job);
            continue;
        }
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

}  // namespace pdlb::core
