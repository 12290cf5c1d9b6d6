#include "job/program.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <optional>
#include <random>

#include "base/files.hpp"
#include "base/text.hpp"
#include "job/source_lines.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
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

/// Writes a program's text with each #include replaced by the file that it names.
class ProgramWriter {
public:
    void add_folder(const fs::path& folder) { folders_.push_back(folder); }

    void define(std::string_view name, std::string value) {
        std::ranges::replace(value, '\n', ' ');
        text_ += fmt::format("#define {} {}\n", name, value);
    }

    void write(const SourceText& source) { write(source, split_source_lines(source.text)); }

    void write(const SourceText& source, const std::vector<SourceLine>& lines) {
        mark_line(1, source.name);
        for (const SourceLine& line : lines) {
            if ((line.directive == "pragma" && line.operand == "once") ||
                (line.directive == "include" && include(line.operand, source.folder))) {
                mark_line(line.next_number, source.name);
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

    /// Hands over the text. `#include MACRO` is left to the compiler, so nothing made from such a program may be used
    /// again: a mark that differs in each process sees to that.
    void finish(ProgramSource& program) {
        if (has_computed_include_) {
            static const unsigned process_mark = std::random_device()();
            text_ += fmt::format("typedef int pdlb_uncached_{};\n", process_mark);
            for (const fs::path& folder : folders_) program.options.push_back("-I" + fs::absolute(folder).string());
        }
        program.text = std::move(text_);
        for (const auto& [found, header] : headers_) program.headers.push_back(found.second);
    }

private:
    void mark_line(std::size_t number, std::string name) {
        std::ranges::replace_if(
            name, [](char letter) { return letter == '"' || letter == '\\' || letter == '\n'; }, '_');
        text_ += fmt::format("#line {} \"{}\"\n", number, name);
    }

    std::optional<fs::path> find(const fs::path& name, const fs::path& beside) const {
        std::error_code ignored;
        if (fs::is_regular_file(beside / name, ignored)) return beside / name;
        for (const fs::path& folder : folders_) {
            if (fs::is_regular_file(folder / name, ignored)) return folder / name;
        }
        return std::nullopt;
    }

    /// False if the line must stay. A missing file is the compiler's to report, since its #include may be in an #if.
    bool include(const std::string& operand, const fs::path& beside) {
        if (!operand.starts_with('"') && !operand.starts_with('<')) {
            has_computed_include_ = true;
            add_folder(beside.empty() ? "." : beside);
            return false;
        }
        const std::string name = operand.substr(1, operand.find_first_of("\">", 1) - 1);
        const std::optional<fs::path> path = find(name, beside);
        if (!path) return false;

        const fs::path identity = fs::canonical(*path);
        if (std::ranges::count(open_files_, identity) > 0) return true;  // Its guard would make it empty here.
        const auto [known, is_new] = headers_.try_emplace({name, *path});
        auto& [header, lines] = known->second;
        if (is_new) {
            header = {name, read_text_file(*path, max_program_bytes), path->parent_path()};
            lines = split_source_lines(header.text);
        }
        const bool once = std::ranges::any_of(
            lines, [](const SourceLine& line) { return line.directive == "pragma" && line.operand == "once"; });
        if (once) text_ += fmt::format("#ifndef PDLB_ONCE_{0}\n#define PDLB_ONCE_{0}\n", digest_of(header.text).hex());
        open_files_.push_back(identity);
        write(header, lines);
        open_files_.pop_back();
        if (once) text_ += "#endif\n";
        return true;
    }

    std::string text_;
    std::vector<fs::path> folders_;
    std::vector<fs::path> open_files_;
    std::map<std::pair<std::string, fs::path>, std::pair<SourceText, std::vector<SourceLine>>> headers_;
    bool has_computed_include_ = false;
};

/// Takes -I and -D, whose values drivers split wrongly, out of the options.
std::vector<std::string> apply_options(const ProgramRecipe& recipe, ProgramWriter& writer) {
    std::vector<std::string> others;
    const std::vector<std::string> words = split_options(recipe.options);
    for (auto word = words.begin(); word != words.end(); ++word) {
        const std::string flag = word->substr(0, 2);
        if (flag != "-I" && flag != "-D") {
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
            writer.add_folder(recipe.folder / value);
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

std::shared_ptr<const ProgramSource> assemble_program(const ProgramRecipe& recipe) {
    ProgramWriter writer;
    for (const fs::path& folder : recipe.include_folders) writer.add_folder(recipe.folder / folder);
    for (const auto& [name, value] : recipe.defines) writer.define(name, value);

    auto program = std::make_shared<ProgramSource>();
    program->options = apply_options(recipe, writer);
    std::vector<std::string> names;
    for (const SourceText& part : recipe.parts) {
        writer.write(part);
        names.push_back(part.name);
    }
    writer.finish(*program);
    program->name = join(names, " + ");

    Hasher hasher;
    hasher.add(program->text);
    for (const std::string& option : program->options) hasher.add(option);
    program->digest = hasher.digest();
    return program;
}

}  // namespace pdlb::core
