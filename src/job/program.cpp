#include "job/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cctype>
#include <random>
#include <set>
#include <utility>

#include "job/source_lines.hpp"
#include "pdlb/error.hpp"
#include "support/files.hpp"
#include "support/text.hpp"

namespace pdlb::inline job {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t max_program_bytes = std::size_t{64} << 20U;

std::vector<std::string> split_options(std::string_view options) {
    std::vector<std::string> words(1);
    char quote = 0;
    for (std::size_t at = 0; at < options.size(); ++at) {
        const char letter = options[at];
        if (letter == '\\' && quote != '\'' && at + 1 < options.size()) {
            words.back() += options[++at];
        } else if (quote != 0 ? letter == quote : letter == '"' || letter == '\'') {
            quote = quote != 0 ? '\0' : letter;
        } else if (quote == 0 && std::isspace(static_cast<unsigned char>(letter)) != 0) {
            words.emplace_back();
        } else {
            words.back() += letter;
        }
    }
    if (quote != 0)
        throw InputError(fmt::format("the build options have a {} that is never closed: {}", quote, options));
    std::erase(words, "");
    return words;
}

bool is_pragma_once(const SourceLine& line) {
    return line.directive == "pragma" && line.operand == "once";
}

/// Whether a second inclusion of the file is empty, even within the first.
bool has_include_guard(const std::vector<SourceLine>& lines) {
    if (std::ranges::any_of(lines, is_pragma_once)) return true;
    std::vector<const SourceLine*> code;
    for (const SourceLine& line : lines) {
        if (!line.is_blank) code.push_back(&line);
    }
    if (code.size() < 3 || code[0]->directive != "ifndef" || code[1]->directive != "define") return false;
    const std::string& guard = code[0]->operand;
    if (code[1]->operand.substr(0, code[1]->operand.find_first_of(" \t")) != guard) return false;
    int depth = 0;
    for (const SourceLine* line : code) {
        depth += line->directive.starts_with("if") ? 1 : line->directive == "endif" ? -1 : 0;
        if (depth == 0) return line == code.back();
        if ((depth == 1 && line->directive.starts_with("el")) || (line->directive == "undef" && line->operand == guard))
            return false;
    }
    return false;
}

/// The first name between quotes or angle brackets.
std::optional<std::string> file_named_in(const std::string& text) {
    const std::size_t start = text.find_first_of("\"<");
    if (start == std::string::npos) return std::nullopt;
    return text.substr(start + 1, text.find_first_of("\">", start + 1) - start - 1);
}

/// Writes a program's text with each #include replaced by the file that it names, whether or not an #if skips it.
class ProgramWriter {
public:
    void add_folder(const fs::path& folder) { folders_.push_back(folder); }

    void define(std::string_view name, std::string value) {
        std::ranges::replace(value, '\n', ' ');
        const std::string line = fmt::format("#define {} {}\n", name, value);
        text_ += line;
        as_given_ += line;
        note_macro(value, {});
    }

    void undefine(std::string_view name) {
        const std::string line = fmt::format("#undef {}\n", name);
        text_ += line;
        as_given_ += line;
    }

    void write_part(const SourceText& part) {
        const std::string_view text = without_byte_order_mark(part.text);
        as_given_.append(line_directive(1, part.name)).append(text).append("\n\n");
        part_folders_.push_back(part.folder);
        write(part, split_source_lines(text));
    }

    void finish(ProgramSource& program) {
        for (const auto& [found, header] : headers_) program.headers.push_back(found.second);
        program.text = std::move(needs_preprocessor_ ? as_given_ : text_);
        if (!needs_preprocessor_) return;
        program.is_transient = true;
        for (const auto* folders : {&part_folders_, &folders_}) {
            for (const fs::path& folder : *folders) program.search_folders.push_back(fs::absolute(folder / "."));
        }
        for (const auto& [name, beside] : names_in_macros_) {
            for (const fs::path& folder : part_folders_) {
                if (const auto path = find(name, beside.empty() ? folder : beside)) program.headers.push_back(*path);
            }
        }
    }

    /// After `finish`: the headers that were read, and those that macros name, with all that they include.
    HeaderTexts read_all_headers() {
        for (std::size_t known = 0; std::exchange(known, names_in_macros_.size()) != names_in_macros_.size();) {
            for (const auto& [name, beside] : std::set(names_in_macros_)) {
                for (const fs::path& folder : part_folders_) {
                    text_.clear();
                    open_files_.clear();
                    try {
                        include('"' + name + '"', beside.empty() ? folder : beside);
                    } catch (const std::runtime_error&) {
                        // It may be no header at all. If it is one, the compiler reports it.
                    }
                }
            }
        }
        HeaderTexts texts;
        for (const auto& [found, header] : headers_) {
            if (!header.first.name.empty()) texts.emplace(fs::absolute(found.second), header.first.text);
        }
        return texts;
    }

private:
    void write(const SourceText& source, const std::vector<SourceLine>& lines) {
        text_ += line_directive(1, source.name);
        for (const SourceLine& line : lines) {
            if (line.directive == "define") note_macro(line.operand, source.folder);
            if (line.directive == "include_next" || line.operand.find("__has_include") != std::string::npos)
                needs_preprocessor_ = true;
            if (is_pragma_once(line) || (line.directive == "include" && include(line.operand, source.folder))) {
                text_ += line_directive(line.next_number, source.name);
            } else {
                text_ += line.text;
            }
        }
        text_ += "\n\n";  // The second survives a backslash at the very end.
        if (text_.size() > max_program_bytes) {
            throw InputError(fmt::format("{}: the program with its included files is larger than the limit of {}",
                                         source.name, format_bytes(max_program_bytes)));
        }
    }

    void note_macro(const std::string& body, const fs::path& beside) {
        if (auto name = file_named_in(body)) names_in_macros_.emplace(std::move(*name), beside);
    }

    std::optional<fs::path> find(const fs::path& name, const fs::path& beside) const {
        std::error_code ignored;
        if (fs::is_regular_file(beside / name, ignored)) return beside / name;
        for (const fs::path& folder : folders_) {
            if (fs::is_regular_file(folder / name, ignored)) return folder / name;
        }
        return std::nullopt;
    }

    /// Copies of a header with `#pragma once` count as one, unless their folders may give them other files to include.
    std::string guard_of(const SourceText& header, const std::vector<SourceLine>& lines, const fs::path& file) {
        std::string digest = digest_of(header.text).hex();
        if (std::ranges::count(lines, "include", &SourceLine::directive) == 0) return digest;
        std::map<fs::path, std::size_t>& copies = copies_[digest];
        const std::size_t number = copies.try_emplace(file, copies.size()).first->second;
        return number == 0 ? digest : fmt::format("{}_{}", digest, number);
    }

    /// False if the line must stay. A missing file is the compiler's to report, since its #include may be in an #if.
    bool include(const std::string& operand, const fs::path& beside) {
        if (!operand.starts_with('"') && !operand.starts_with('<')) {
            needs_preprocessor_ = true;
            return false;
        }
        const std::string name = file_named_in(operand).value_or("");
        // As for a compiler, the search for `<name>` does not start beside a header.
        const bool starts_elsewhere = operand.starts_with('<') && !open_files_.empty();
        std::optional<fs::path> path = find(name, starts_elsewhere ? folders_.front() : beside);
        if (!path) path = find(name, beside);
        if (!path) return false;

        const auto [known, is_new] = headers_.try_emplace({name, *path});
        auto& [header, lines] = known->second;
        if (is_new) {
            header = {name, read_text_file(*path, max_program_bytes), path->parent_path()};
            lines = split_source_lines(header.text);
        }
        const fs::path identity = fs::canonical(*path);
        if (std::ranges::count(open_files_, identity) > 0) {
            needs_preprocessor_ = needs_preprocessor_ || !has_include_guard(lines);
            return true;
        }
        const bool once = std::ranges::any_of(lines, is_pragma_once);
        if (once)
            text_ += fmt::format("#ifndef PDLB_ONCE_{0}\n#define PDLB_ONCE_{0}\n", guard_of(header, lines, identity));
        open_files_.push_back(identity);
        write(header, lines);
        open_files_.pop_back();
        if (once) text_ += "#endif\n";
        return true;
    }

    std::string text_;
    std::string as_given_;  // With its includes left in.
    std::vector<fs::path> folders_;
    std::vector<fs::path> part_folders_;
    std::vector<fs::path> open_files_;
    std::map<std::pair<std::string, fs::path>, std::pair<SourceText, std::vector<SourceLine>>> headers_;
    std::set<std::pair<std::string, fs::path>> names_in_macros_;  // Each with the folder of the file that has it.
    std::map<std::string, std::map<fs::path, std::size_t>>
        copies_;  // By the digest of their text, each with its number.
    bool needs_preprocessor_ = false;
};

Digest digest_of_text(const ProgramSource& program) {
    Hasher hasher;
    hasher.add(program.text);
    for (const std::string& option : program.options) hasher.add(option);
    return hasher.digest();
}

/// Takes -I and -D, whose values drivers split wrongly, and -U, which they reject, out of the options.
std::vector<std::string> apply_options(const ProgramInputs& inputs, ProgramWriter& writer) {
    std::vector<std::string> others;
    const std::vector<std::string> words = split_options(inputs.options);
    for (auto word = words.begin(); word != words.end(); ++word) {
        const std::string flag = word->substr(0, 2);
        if (flag != "-I" && flag != "-D" && flag != "-U") {
            others.push_back(*word);
            continue;
        }
        std::string value = word->substr(2);
        if (value.empty()) {
            if (++word == words.end()) throw InputError(fmt::format("the build option {} needs a value", flag));
            value = *word;
        }
        const std::size_t equals = value.find('=');
        if (flag == "-I") {
            writer.add_folder(inputs.folder / value);
        } else if (flag == "-U") {
            writer.undefine(value);
        } else {
            writer.define(value.substr(0, equals), equals == std::string::npos ? "1" : value.substr(equals + 1));
        }
    }
    return others;
}

}  // namespace

SourceText SourceText::from_file(const fs::path& folder, const fs::path& name) {
    const fs::path path = folder / name;
    return {name.string(), read_text_file(path, max_program_bytes), path.parent_path()};
}

std::shared_ptr<const ProgramSource> assemble_program(const ProgramInputs& inputs) {
    ProgramWriter writer;
    for (const fs::path& folder : inputs.include_folders) writer.add_folder(inputs.folder / folder);
    for (const auto& [name, value] : inputs.defines) writer.define(name, value);

    auto program = std::make_shared<ProgramSource>();
    program->options = apply_options(inputs, writer);
    writer.add_folder(inputs.folder);
    writer.add_folder({});  // Drivers look in the current folder too.
    std::vector<std::string> names;
    for (const SourceText& part : inputs.parts) {
        writer.write_part(part);
        names.push_back(part.name);
    }
    writer.finish(*program);
    if (program->is_transient && inputs.keeps_headers) program->header_texts = writer.read_all_headers();
    program->name = join(names, " + ");
    program->digest = program->lasting_digest = digest_of_text(*program);
    if (program->is_transient) {
        Hasher hasher;
        for (const fs::path& folder : program->search_folders) hasher.add(folder.native());
        program->lasting_digest = hasher.add(program->digest).digest();
        std::random_device random;
        program->digest = Hasher().add(program->digest).add(random()).add(random()).digest();
    }
    return program;
}

std::shared_ptr<const ProgramSource> with_text(const ProgramSource& program, std::string text) {
    auto other = std::make_shared<ProgramSource>(ProgramSource{program.name, std::move(text), program.options});
    other->digest = digest_of_text(*other);
    return other;
}

ProgramSource without_warnings(ProgramSource program) {
    std::erase(program.options, "-Werror");
    program.options.emplace_back("-w");
    return program;
}

// PoCL keeps a program's variables in a shared object that it loads once for each preprocessed text. The numbers begin
// anew in each process, so that the drivers' caches serve the next run.
std::shared_ptr<const ProgramSource> fresh_instance(const ProgramSource& program) {
    static std::atomic<std::uint64_t> instances = 0;
    const std::uint64_t number = instances++;
    auto instance = std::make_shared<ProgramSource>(program);
    instance->text += fmt::format("\ntypedef int pdlb_instance_{};\n", number);
    instance->digest = Hasher().add(program.digest).add(number).digest();
    instance->is_transient = true;
    return instance;
}

}  // namespace pdlb::inline job
