#include <fmt/core.h>

#include <charconv>

#include "kernel/analysis/analysis_json.hpp"
#include "pdlb/error.hpp"

namespace pdlb::kernel {
namespace {

constexpr const char* not_a_batch = "the input is not a batch of programs: --batch is for libpdlb's own use";

std::size_t take_count(std::string_view& text) {
    std::size_t count = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
    text.remove_prefix(std::size_t(end - text.data()));
    if (error != std::errc() || !text.starts_with(':') || count >= text.size()) throw InputError(not_a_batch);
    text.remove_prefix(1);
    return count;
}

std::string take_field(std::string_view& text) {
    const std::size_t size = take_count(text);
    std::string field(text.substr(0, size));
    text.remove_prefix(size);
    return field;
}

}  // namespace

std::string batch_greeting() {
    return fmt::format("pdlb-features batch {}", analysis_revision);
}

std::string batch_to_text(std::span<const AnalysisRequest> requests) {
    std::string text;
    const auto add_count = [&](std::size_t count) { text += fmt::format("{}:", count); };
    const auto add_field = [&](const std::string& field) { text += fmt::format("{}:{}", field.size(), field); };
    for (const auto& [program, macros] : requests) {
        add_field(program->name);
        add_count(macros.size());
        for (const auto& [name, value] : macros) {
            add_field(name);
            add_field(value ? "=" + *value : "");
        }
        add_count(program->search_folders.size());
        for (const auto& folder : program->search_folders) add_field(folder);
        add_count(program->header_texts.size());
        for (const auto& [path, contents] : program->header_texts) {
            add_field(path);
            add_field(contents);
        }
        add_field(program->text);
        add_count(program->options.size());
        for (const std::string& option : program->options) add_field(option);
    }
    return text;
}

std::vector<std::pair<ProgramSource, MacroValues>> batch_from_text(std::string_view text) {
    std::vector<std::pair<ProgramSource, MacroValues>> requests;
    while (!text.empty()) {
        auto& [program, macros] = requests.emplace_back();
        program.name = take_field(text);
        for (std::size_t left = take_count(text); left > 0; --left) {
            std::optional<std::string>& value = macros[take_field(text)];
            if (const std::string field = take_field(text); !field.empty()) value = field.substr(1);
        }
        program.search_folders.resize(take_count(text));
        for (auto& folder : program.search_folders) folder = take_field(text);
        for (std::size_t left = take_count(text); left > 0; --left) {
            std::string& contents = program.header_texts[take_field(text)];
            contents = take_field(text);
        }
        program.text = take_field(text);
        program.options.resize(take_count(text));
        for (std::string& option : program.options) option = take_field(text);
    }
    return requests;
}

}  // namespace pdlb::kernel
