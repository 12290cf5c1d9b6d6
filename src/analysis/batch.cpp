#include <fmt/core.h>

#include <charconv>

#include "analysis/analysis_json.hpp"
#include "pdlb/error.hpp"

namespace pdlb::core {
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
    return fmt::format("pdlb-features batch {}", analysis_version);
}

std::string batch_to_text(std::span<const ProgramSource* const> programs) {
    std::string text;
    const auto add_field = [&](const std::string& field) { text += fmt::format("{}:{}", field.size(), field); };
    for (const ProgramSource* program : programs) {
        add_field(program->name);
        add_field(program->text);
        text += fmt::format("{}:", program->options.size());
        for (const std::string& option : program->options) add_field(option);
    }
    return text;
}

std::vector<ProgramSource> batch_from_text(std::string_view text) {
    std::vector<ProgramSource> programs;
    while (!text.empty()) {
        ProgramSource& program = programs.emplace_back();
        program.name = take_field(text);
        program.text = take_field(text);
        program.options.resize(take_count(text));
        for (std::string& option : program.options) option = take_field(text);
    }
    return programs;
}

}  // namespace pdlb::core
