#include "io/jobfile/job_file.hpp"

#include <fmt/core.h>

#include "io/jobfile/job_loader.hpp"
#include "io/jobfile/limits.hpp"
#include "support/files.hpp"

namespace pdlb::io {

std::string check_start(const JobEntry& entry) {
    if (!entry.command || !entry.needs.empty()) return "";
    for (const std::filesystem::path& input : entry.command->inputs) {
        std::error_code error;
        if (std::filesystem::exists(std::filesystem::status(input, error))) continue;
        return fmt::format(R"(cannot read its input {}: {}. If another job makes it, name that job in "after")",
                           input.string(), error.message());
    }
    return "";
}

JobFile empty_job_file(const std::filesystem::path& path, JobFileOptions options) {
    JobFile file{std::filesystem::absolute(path), std::move(options), std::make_shared<Documents>()};
    const bool has_out = !file.options.out.empty();
    file.options.out = has_out ? std::filesystem::absolute(file.options.out) : file.path.parent_path();
    file.folders = {file.path.parent_path(), file.options.out, has_out};
    return file;
}

JobFile read_job_file(const std::filesystem::path& path, JobFileOptions options) {
    std::string text;
    try {
        text = read_text_file(path, max_job_file_bytes);
    } catch (const Error& error) {
        throw InputError(error.what());
    }
    return parse_job_file(std::move(text), path, std::move(options));
}

JobFile parse_job_file(std::string text, const std::filesystem::path& path, JobFileOptions options) {
    JobFile file = empty_job_file(path, std::move(options));
    file.documents->add(file.path, path.string(), std::move(text));
    LoadNotes notes;
    append_jobs(file, {}, notes);
    check_settings(file.options, notes.parameter_names, path.string());
    return file;
}

}  // namespace pdlb::io
