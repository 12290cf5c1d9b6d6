#include "io/jobfile/job_file.hpp"

#include <fmt/core.h>

#include "io/jobfile/job_loader.hpp"
#include "io/jobfile/limits.hpp"
#include "support/files.hpp"

namespace pdlb::io {
namespace {

bool starts_like_json(std::string_view text) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of(" \t\r\n")));
    return text.empty() || text[0] == '{' || text[0] == '[' || text.starts_with("//") || text.starts_with("/*");
}

}  // namespace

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
    const bool may_be_commands = !starts_like_json(text);
    file.documents->add(file.path, path.string(), std::move(text));
    LoadNotes notes;
    try {
        append_jobs(file, {}, notes);
    } catch (const PlacedError& error) {
        if (!may_be_commands) throw;
        throw error.adding(". If each line is a shell command, run the file with pdlb-run --commands");
    }
    check_settings(file.options, notes.parameter_names, path.string());
    return file;
}

}  // namespace pdlb::io
