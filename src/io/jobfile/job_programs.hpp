#pragma once

#include <algorithm>
#include <cctype>
#include <memory>

#include "io/jobfile/bounded_cache.hpp"
#include "io/jobfile/instance.hpp"
#include "job/program.hpp"

namespace pdlb::io {

/// Assembles the programs of one set of documents. Jobs with the same sources, macros and options share theirs.
class JobPrograms {
public:
    /// The documents must outlive this.
    explicit JobPrograms(Documents& documents) : documents_(documents) {}

    /// Throws Error, with a place in the job file.
    std::shared_ptr<const ProgramSource> of(const Instance& instance) { return assemble(instance, true); }

    /// Also for a job whose macros cannot be worked out yet, because they depend on another job's buffer.
    std::vector<std::filesystem::path> headers_of(const Instance& instance) {
        try {
            return assemble(instance, true)->headers;
        } catch (const Error&) {
            return assemble(instance, false)->headers;
        }
    }

private:
    /// Whether the macro stands where only an integer compiles: just after %, or in the arithmetic of an array's size
    /// or index, where no parentheses may hide a cast and nothing is compared.
    static bool needs_integer(std::string_view code, std::string_view macro) {
        std::vector<bool> in_subscript{false};  // For each open bracket or parenthesis.
        char previous = ' ';
        while (!code.empty()) {
            std::size_t length = std::max<std::size_t>(name_length(code), 1);
            if (code.starts_with("//")) length = code.find('\n');
            if (code.starts_with("/*")) length = std::min(code.find("*/", 2), code.size()) + 2;
            if (code[0] == '"') length = std::min(code.find_first_of("\"\n", 1), code.size()) + 1;
            const std::string_view token = code.substr(0, length);
            code.remove_prefix(token.size());
            if (token == macro && (in_subscript.back() || previous == '%')) return true;
            if (token == "(") in_subscript.push_back(false);
            if (token == "[")
                in_subscript.push_back(code.substr(0, code.find(']')).find_first_of("<>=!?") == std::string_view::npos);
            if ((token == "]" || token == ")") && in_subscript.size() > 1) in_subscript.pop_back();
            if (std::isspace(static_cast<unsigned char>(token[0])) == 0) previous = token[0];
        }
        return false;
    }

    std::shared_ptr<const ProgramSource> assemble(const Instance& instance, bool with_macros) {
        const ProgramDefinition& program = instance.definition().program;
        Hasher key;
        const auto add = [&](std::string_view role, const TextTemplate& text) {
            key.add(role).add(text.place().document->path.native());
            key.add(text.is_literal() ? text.literal() : text.expand(instance));
        };
        for (const TextTemplate& source : program.sources) add("source", source);
        for (const TextTemplate& folder : program.include) add("include", folder);
        for (const auto& [name, value] : program.defines) {
            if (with_macros) add("#" + name, value);
        }
        if (program.code) add("code", *program.code);
        if (program.options) add("options", *program.options);
        return programs_.get(key.digest(), [&] {
            return instance.definition().place.blame(
                [&] { return assemble_program(inputs_of(instance, with_macros)); });
        });
    }

    ProgramInputs inputs_of(const Instance& instance, bool with_macros) {
        const ProgramDefinition& program = instance.definition().program;
        ProgramInputs inputs;
        for (const TextTemplate& source : program.sources) {
            std::string name = source.expand(instance);
            const Document& file = *documents_.open_beside(*source.origin(instance).document, name);
            inputs.parts.push_back({std::move(name), file.text, file.path.parent_path()});
        }
        if (program.code) inputs.parts.push_back({"code", program.code->literal(), program.code->place().folder()});
        for (const auto& [name, value] : program.defines) {
            if (!with_macros) break;
            // pandas writes 64.0 in a column of integers that has a gap.
            const std::string literal = value.expand(instance);
            const std::string plain = value.expand(instance, TextTemplate::Numbers::plain);
            const auto has_integer_use = [&macro = name](const auto& part) { return needs_integer(part.text, macro); };
            const bool is_integer =
                literal != plain && parse_number(plain) && std::ranges::any_of(inputs.parts, has_integer_use);
            inputs.defines.emplace_back(name, is_integer ? plain : literal);
        }
        for (const TextTemplate& folder : program.include)
            inputs.include_folders.push_back(folder.expand_as_input(instance));
        if (program.options) {
            inputs.options = program.options->expand(instance);
            inputs.folder = program.options->place().folder();
        }
        return inputs;
    }

    Documents& documents_;
    BoundedCache<Digest, std::shared_ptr<const ProgramSource>> programs_{1024};
};

}  // namespace pdlb::io
