#include "io/jobfile/command_definition.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "io/jobfile/fingerprint.hpp"
#include "io/jobfile/instance.hpp"
#include "io/jobfile/limits.hpp"
#include "support/file_identity.hpp"

namespace pdlb::io {
namespace {

void refuse_keys_of_other_kind(const JsonValue& job, bool is_command) {
    if (is_command) {
        for (const char* key : {"source", "code", "defines", "include", "options", "buffers", "steps", "kernel",
                                "global", "local", "offset", "args", "split"}) {
            const JsonValue* json = job.find(key);
            if (json == nullptr) continue;
            json->key_place().fail(fmt::format(
                R"("{}" is for a job of kernels, and this job has a "command": {})", key,
                json->key == "args" ? R"(put the arguments in the list of "command")" : "make them two jobs"));
        }
        return;
    }
    for (const char* key : {"cwd", "env", "stdin", "stdout", "stderr", "inputs", "outputs", "retries", "route"}) {
        if (const JsonValue* json = job.find(key))
            json->key_place().fail(fmt::format(R"("{}" is for a job that has a "command": take it out)", key));
    }
}

/// Text, or a number as it was written.
TextTemplate read_word(const JsonValue& json, Names& names) {
    if (json.is(JsonValue::Kind::number))
        return {json.text.empty() ? format_number(json.number) : json.text, json.place};
    if (!json.is(JsonValue::Kind::text)) json.fail_as_not("text in quotes, or a number");
    try {
        return {json, names};
    } catch (const PlacedError& error) {
        throw error.adding(R"(. Braces that are part of the word are doubled, as in "{{print $1}}" and "${{HOME}}")");
    }
}

std::vector<TextTemplate> read_words(const JsonValue& json, Names& names) {
    if (json.is(JsonValue::Kind::text)) {
        json.place.fail(R"("command" is a list of words, as in ["./solve", "--size", "{n}"], since no shell reads it. )"
                        R"(For a shell's syntax, write ["sh", "-c", "..."])");
    }
    std::vector<TextTemplate> words;
    for (const JsonValue& word : json.as_list()) words.push_back(read_word(word, names));
    if (words.empty()) json.place.fail(R"("command" needs a program, as in ["./solve", "mesh.dat"])");
    return words;
}

std::vector<std::pair<std::string, TextTemplate>> read_variables(const JsonValue& json, Names& names) {
    std::vector<std::pair<std::string, TextTemplate>> variables;
    for (const JsonValue& member : json.as_object()) {
        if (member.key.empty() || member.key.find_first_of(std::string_view("=\0", 2)) != std::string::npos)
            member.key_place().fail(R"(a variable's name cannot be empty, or hold = or NUL: write {"NAME": "value"})");
        if (!member.is(JsonValue::Kind::null)) variables.emplace_back(member.key, read_word(member, names));
    }
    std::ranges::sort(variables, {}, &std::pair<std::string, TextTemplate>::first);
    return variables;
}

Digest cache_key_of(const FileCommand& command, const CommandFolders& folders) {
    const CommandSpec& spec = command.spec;
    Hasher hasher;
    const auto add_path = [&](const std::filesystem::path& path) { hasher.add(path_from(folders.root, path)); };
    hasher.add("command").add(folders.root_from_journal).add(spec.words.size());
    for (const std::string& word : spec.words) hasher.add(word);
    hasher.add(spec.variables.size());
    for (const auto& [name, value] : spec.variables) hasher.add(name).add(value);
    for (const auto* path : {&spec.folder, &spec.in, &spec.out, &spec.err}) add_path(*path);
    hasher.add(command.inputs.size());
    std::ranges::for_each(command.inputs, add_path);
    std::ranges::for_each(spec.outputs, add_path);
    return hasher.digest();
}

}  // namespace

std::optional<CommandDefinition> read_command(const JsonValue& job, Names& names) {
    const JsonValue* words = job.find("command");
    refuse_keys_of_other_kind(job, words != nullptr);
    if (words == nullptr) return std::nullopt;
    const auto path = [&](std::string_view key) {
        const JsonValue* json = job.find(key);
        return json != nullptr ? std::optional(TextTemplate(*json, names)) : std::nullopt;
    };
    CommandDefinition command{.words = read_words(*words, names),
                              .folder = path("cwd"),
                              .in = path("stdin"),
                              .out = path("stdout"),
                              .err = path("stderr"),
                              .inputs = read_templates(job.find("inputs"), names),
                              .outputs = read_templates(job.find("outputs"), names),
                              .retries = expression_or(job, "retries", 0, names)};
    if (const JsonValue* variables = job.find("env")) command.variables = read_variables(*variables, names);
    if (const JsonValue* route = job.find("route"))
        command.route = Route(route->as_choice({route_names.begin(), route_names.end()}));
    return command;
}

FileCommand make_command(const Instance& instance, const CommandFolders& folders) {
    const CommandDefinition& definition = *instance.definition().command;
    const auto path_in = [&](const std::filesystem::path& folder, const TextTemplate& path) {
        const std::string text = path.expand(instance);
        if (text.empty()) path.place().fail("a path cannot be empty");
        return folder / text;
    };
    FileCommand command{.tune = instance.definition().tune};
    CommandSpec& spec = command.spec;
    for (const TextTemplate& word : definition.words) spec.words.push_back(word.expand(instance));
    if (spec.words[0].empty()) definition.words[0].place().fail("the program's name cannot be empty");
    spec.folder = definition.folder ? path_in(folders.root, *definition.folder) : folders.root;
    for (const auto& [name, value] : definition.variables) spec.variables.emplace_back(name, value.expand(instance));
    const std::filesystem::path& streams = folders.streams.empty() ? spec.folder : folders.streams;
    if (definition.out) spec.out = path_in(streams, *definition.out);
    if (definition.err) spec.err = path_in(streams, *definition.err);
    // Opened twice, one file would have each stream write over the other.
    if (!spec.err.empty() && !spec.out.empty() && FileIdentity::of(spec.out) &&
        FileIdentity::of(spec.out) == FileIdentity::of(spec.err))
        spec.err = spec.out;
    for (const TextTemplate& input : definition.inputs) command.inputs.push_back(path_in(spec.folder, input));
    if (definition.in) command.inputs.push_back(spec.in = path_in(spec.folder, *definition.in));
    for (const TextTemplate& output : definition.outputs) spec.outputs.push_back(path_in(spec.folder, output));
    const std::uint64_t retries = definition.retries.count(instance);
    if (retries > max_retries)
        definition.retries.place().fail(fmt::format("\"retries\" passes the limit of {}", max_retries));
    spec.retries = unsigned(retries);
    spec.route = definition.route;
    command.cache_key = cache_key_of(command, folders);
    return command;
}

}  // namespace pdlb::io
