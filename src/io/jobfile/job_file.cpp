#include "io/jobfile/job_file.hpp"

#include "io/jobfile/job_loader.hpp"
#include "io/jobfile/limits.hpp"
#include "support/files.hpp"

namespace pdlb::io {

JobFile empty_job_file(const std::filesystem::path& path, JobFileOptions options) {
    JobFile file{std::filesystem::absolute(path), std::move(options), std::make_shared<Documents>()};
    file.options.out = file.options.out.empty() ? file.path.parent_path() : std::filesystem::absolute(file.options.out);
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
