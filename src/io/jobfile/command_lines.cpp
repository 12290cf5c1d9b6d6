#include "io/jobfile/command_lines.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include "io/jobfile/job_loader.hpp"
#include "io/jobfile/limits.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace pdlb::io {
namespace {

bool ends_with_escape(std::string_view text) {
    return (text.size() - (text.find_last_not_of('\\') + 1)) % 2 == 1;
}

/// Without the spaces around it, but for one that is escaped.
std::string_view trim_command(std::string_view line) {
    line = without_byte_order_mark(line);
    line = line.substr(0, line.find_last_not_of('\r') + 1);
    line.remove_prefix(std::min(line.size(), line.find_first_not_of(" \t")));
    const std::string_view trimmed = line.substr(0, line.find_last_not_of(" \t") + 1);
    return line.substr(0, trimmed.size() + (ends_with_escape(trimmed) ? 1 : 0));
}

}  // namespace

/// Only a shell can start a script that has no #! line.
bool CommandLines::needs_shell(const std::string& program) {
    if (program.find('/') == std::string::npos) return true;
    const auto [known, is_new] = needs_shell_.try_emplace(program, false);
    std::error_code ignored;
    if (!is_new || !std::filesystem::is_regular_file(folders_.root / program, ignored)) return known->second;
    try {
        std::string start(4, '\0');
        File(folders_.root / program, O_RDONLY).read_at(0, std::as_writable_bytes(std::span(start)));
        return known->second = !start.starts_with("#!") && start != "\177ELF";
    } catch (const Error&) {
        return known->second = true;
    }
}

std::optional<JobEntry> CommandLines::read(std::string_view line) {
    line = trim_command(line);
    if (line.find('\r') != std::string_view::npos)
        throw InputError("the line holds a carriage return: end each line with LF or CRLF");
    if (line.empty() || line.starts_with('#')) return std::nullopt;
    if (ends_with_escape(line))
        throw InputError("the line ends with a backslash, but each line is a job: put the whole command on one line");

    JobEntry entry{.name = std::string(line)};
    unsigned& copies = copies_[entry.name];
    for (bool is_free = ++copies == 1; !is_free; copies += is_free ? 0 : 1) {
        entry.name = fmt::format("{} #{}", line, copies);
        is_free = copies_.try_emplace(entry.name, 1).second;
    }
    const auto command = std::make_shared<FileCommand>();
    CommandSpec& spec = command->spec;
    spec.words = plain_words_of(line);
    if (spec.words.empty() || needs_shell(spec.words[0])) spec.words = {"/bin/sh", "-c", std::string(line)};
    command->is_line = true;
    spec.folder = folders_.root;
    command->cache_key = Hasher().add("line").add(folders_.root_from_journal).add(line).add(copies).digest();
    const CommandWords words(spec.words);
    for (const CommandWords::Program& program : words.programs) {
        if (std::string path = finder_.find(program, spec); !path.empty()) inputs_.insert(std::move(path));
    }
    for (const std::filesystem::path& output : outputs_) {
        if (words.has_as_argument(output, spec.folder)) inputs_.insert(output);
    }
    entry.command = command;
    return entry;
}

JobFile read_command_file(const std::filesystem::path& path, JobFileOptions options) {
    check_settings(options, {}, path.string());
    std::string text;
    try {
        text = read_text_file(path, max_job_file_bytes);
    } catch (const Error& error) {
        throw InputError(error.what());
    }
    JobFile file = empty_job_file(path.filename(), std::move(options));
    const Document& document = *file.documents->add(std::filesystem::absolute(path), path.string(), std::move(text));
    CommandLines lines(file);
    for (const std::size_t start : document.line_starts) {
        const Place place{&document, start};
        const std::string_view rest = std::string_view(document.text).substr(start);
        std::optional<JobEntry> entry = place.blame([&] { return lines.read(rest.substr(0, rest.find('\n'))); });
        if (!entry) continue;
        if (file.entries.size() == max_jobs_in_file)
            place.fail(fmt::format("this takes the file past the limit of {} jobs: split it", max_jobs_in_file));
        file.entries.push_back(std::move(*entry));
    }
    std::vector<std::filesystem::path> inputs(lines.inputs().begin(), lines.inputs().end());
    inputs.push_back(path);
    check_outputs(file.options.other_outputs, inputs);
    return file;
}

}  // namespace pdlb::io
